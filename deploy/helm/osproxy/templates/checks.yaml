{{- if not .Values.image }}
{{- fail "set image to an image built from osproxy's Dockerfile" }}
{{- end }}
{{- if not (dig "upstream" "auth_url" "" .Values.config) }}
{{- fail "set config.upstream.auth_url to Keystone's URL" }}
{{- end }}
{{- if eq (empty .Values.tls.existingSecret) (empty .Values.tls.certManager.issuerRef) }}
{{- fail "set exactly one of tls.existingSecret and tls.certManager.issuerRef" }}
{{- end }}
{{- range $key := list "listen" "admin_listen" "state_dir" "store" }}
{{- if hasKey $.Values.config $key }}
{{- fail (printf "remove config.%s: the chart sets it from service, persistence and store" $key) }}
{{- end }}
{{- end }}
{{- if and (gt (int .Values.replicas) 1) (not .Values.store.url) }}
{{- fail "more than one replica needs store.url: replicas that share no store each spend an account's attempts, and can lock it" }}
{{- end }}
{{- if regexMatch "^[^/]*//[^@]*:[^@]+@" .Values.store.url }}
{{- fail "store.url goes into a ConfigMap: move its password to store.passwordSecret" }}
{{- end }}
{{- if and .Values.store.url (contains "kubeconfig" (toString .Values.config.fixes | lower)) (not .Values.kubeconfigKeySecret) }}
{{- fail "the kubeconfig fix with store.url needs kubeconfigKeySecret: each pod would make a key of its own, and plans would change" }}
{{- end }}
