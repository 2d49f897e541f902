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
{{- if dig "follow" "" (.Values.config.login | default dict) }}
{{- fail "remove config.login.follow: it is for a sidecar, and a gateway does not start with it" }}
{{- end }}
{{- if and .Values.ingress.enabled (not .Values.ingress.host) }}
{{- fail "set ingress.host" }}
{{- end }}
{{- if and .Values.ingress.enabled (not .Values.config.trusted_proxies) }}
{{- fail "set config.trusted_proxies to the ingress controller's addresses: the guard and the limits would take all clients for one" }}
{{- end }}
{{- if and .Values.service.loadBalancerSourceRanges (ne .Values.service.type "LoadBalancer") }}
{{- fail "service.loadBalancerSourceRanges needs service.type LoadBalancer" }}
{{- end }}
{{- if and .Values.networkPolicy.enabled .Values.serviceMonitor.enabled (not .Values.networkPolicy.metricsFrom) }}
{{- fail "name Prometheus in networkPolicy.metricsFrom, or it cannot scrape" }}
{{- end }}
{{- range $label, $_ := include "osproxy.labels" . | fromYaml }}
{{- if hasKey ($.Values.podLabels | default dict) $label }}
{{- fail (printf "remove %s from podLabels: the chart sets it" $label) }}
{{- end }}
{{- end }}
