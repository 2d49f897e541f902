# Each alert has a section in docs/runbook.md, and cases in alerts_test.yaml.
groups:
  - name: osproxy
    rules:
      - alert: OsproxyStalePassword
        expr: time() - max by (namespace, job, account) (osproxy_account_stale_login_timestamp_seconds) < 10 * 60
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "A client keeps sending a refused password for {{ $labels.account }}."
          runbook_url: https://github.com/osproxy/osproxy/blob/main/docs/runbook.md#osproxystalepassword

      - alert: OsproxyClientNeedsRestart
        # Such a client logs in only when its token ends, which by default is every hour.
        # The second condition ends the alert as soon as the pod is replaced.
        expr: increase(osproxy_followed_logins_total[2h]) > 0 and osproxy_followed_logins_total > 0
        labels:
          severity: warning
        annotations:
          summary: "A client of {{ $labels.instance }} still sends an old secret, and should be restarted."
          runbook_url: https://github.com/osproxy/osproxy/blob/main/docs/runbook.md#osproxyclientneedsrestart

      - alert: OsproxyAccountHeld
        expr: max by (namespace, job) (osproxy_accounts_held) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "The guard holds new passwords for {{ $value }} account(s), even right ones. See osproxy release."
          runbook_url: https://github.com/osproxy/osproxy/blob/main/docs/runbook.md#osproxyaccountheld

      - alert: OsproxySustainedThrottling
        expr: sum by (namespace, job, user) (rate(osproxy_user_paced_requests_total[5m])) > 0.1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.user }} has been over a limit for 30 minutes."
          runbook_url: https://github.com/osproxy/osproxy/blob/main/docs/runbook.md#osproxysustainedthrottling

      - alert: OsproxyRefusingRequests
        expr: |
          sum by (namespace, job, reason) (
            rate(osproxy_refusals_total{reason=~"rate|too_many_held|in_flight|upstream_throttling"}[5m])
          ) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Requests are refused, not just delayed ({{ $labels.reason }})."
          runbook_url: https://github.com/osproxy/osproxy/blob/main/docs/runbook.md#osproxyrefusingrequests

      - alert: OsproxyCloudThrottling
        expr: sum by (namespace, job, service) (rate(osproxy_upstream_throttled_total[5m])) > 0.1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "The cloud has throttled {{ $labels.service }} requests for 30 minutes."
          runbook_url: https://github.com/osproxy/osproxy/blob/main/docs/runbook.md#osproxycloudthrottling

      - alert: OsproxyUpstreamFailing
        expr: |
          sum by (namespace, job, service) (rate(osproxy_requests_total{code=~"5.."}[5m]))
            / sum by (namespace, job, service) (rate(osproxy_requests_total[5m])) > 0.05
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.service }} requests fail."
          runbook_url: https://github.com/osproxy/osproxy/blob/main/docs/runbook.md#osproxyupstreamfailing

      - alert: OsproxyCertificateExpiring
        # Issuers renew when about a third of the lifetime is left, so a short-lived one is late only at a sixth.
        expr: |
          osproxy_certificate_expiry_timestamp_seconds - time() < 7 * 86400
            unless osproxy_certificate_expiry_timestamp_seconds - time() > osproxy_certificate_lifetime_seconds / 6
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "The {{ $labels.certificate }} certificate of {{ $labels.instance }} is overdue for renewal."
          runbook_url: https://github.com/osproxy/osproxy/blob/main/docs/runbook.md#osproxycertificateexpiring

      - alert: OsproxyStoreDown
        expr: osproxy_store_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot use its store, so it sends Keystone no password."
          runbook_url: https://github.com/osproxy/osproxy/blob/main/docs/runbook.md#osproxystoredown

      - alert: OsproxyReloadFailed
        expr: increase(osproxy_reloads_total{result="failure"}[1h]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} refused a changed {{ $labels.what }} file within the last hour."
          runbook_url: https://github.com/osproxy/osproxy/blob/main/docs/runbook.md#osproxyreloadfailed

      - alert: OsproxyDown
        expr: up{job=~".*osproxy.*"} == 0 or absent(up{job=~".*osproxy.*"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ with $labels.instance }}{{ . }} does not answer scrapes.{{ else }}Prometheus has no osproxy to scrape.{{ end }}"
          runbook_url: https://github.com/osproxy/osproxy/blob/main/docs/runbook.md#osproxydown
