# promtool test rules deploy/prometheus/alerts_test.yaml
# Beside whoever raises an alert stands an "innocent", who must not.
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a crash loop with a stale password, once for all replicas, and not a slip that is soon put right
    interval: 5m
    input_series:
      - series: osproxy_account_stale_login_timestamp_seconds{job="osproxy", instance="a", account="ci@Default"}
        values: 0+300x5 1500x6
      - series: osproxy_account_stale_login_timestamp_seconds{job="osproxy", instance="b", account="ci@Default"}
        values: 0 0+300x5 1500x5
      - series: osproxy_account_stale_login_timestamp_seconds{job="osproxy", instance="a", account="innocent@Default"}
        values: 0x6
    alert_rule_test:
      - {alertname: OsproxyStalePassword, eval_time: 10m, exp_alerts: []}
      - {alertname: OsproxyStalePassword, eval_time: 40m, exp_alerts: []}
      - alertname: OsproxyStalePassword
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: osproxy, account: ci@Default}
            exp_annotations:
              summary: A client keeps sending a refused password for ci@Default.
              runbook_url: https://github.com/osproxy/osproxy/blob/main/docs/runbook.md#osproxystalepassword

  - name: an old secret that comes once an hour, until the pod is replaced, the proxy restarts or the logins end
    interval: 1m
    input_series:
      - series: osproxy_followed_logins_total{job="osproxy", instance="a"}
        values: 0x9 1x59 2x59 3x139
      - series: osproxy_followed_logins_total{job="osproxy", instance="replaced"}
        values: 0x9 1x9 stale
      - series: osproxy_followed_logins_total{job="osproxy", instance="restarted"}
        values: 0x9 1x9 0x249
      - series: osproxy_followed_logins_total{job="osproxy", instance="innocent"}
        values: 0x269
    alert_rule_test:
      - {alertname: OsproxyClientNeedsRestart, eval_time: 9m, exp_alerts: []}
      - alertname: OsproxyClientNeedsRestart
        eval_time: 21m
        exp_alerts: &followed
          - exp_labels: {severity: warning, job: osproxy, instance: a}
            exp_annotations:
              summary: A client of a still sends an old secret, and should be restarted.
              runbook_url: https://github.com/osproxy/osproxy/blob/main/docs/runbook.md#osproxyclientneedsrestart
      - {alertname: OsproxyClientNeedsRestart, eval_time: 129m, exp_alerts: *followed}
      - {alertname: OsproxyClientNeedsRestart, eval_time: 255m, exp_alerts: []}

  - name: a hold, until it is released
    interval: 1m
    input_series:
      - series: osproxy_accounts_held{job="osproxy", instance="a"}
        values: 0x4 2x4 0x4
      - series: osproxy_accounts_held{job="osproxy", instance="b"}
        values: 0x4 2x4 0x4
      - series: osproxy_accounts_held{job="osproxy", namespace="innocent", instance="c"}
        values: 0x14
    alert_rule_test:
      - {alertname: OsproxyAccountHeld, eval_time: 4m, exp_alerts: []}
      - {alertname: OsproxyAccountHeld, eval_time: 11m, exp_alerts: []}
      - alertname: OsproxyAccountHeld
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, job: osproxy}
            exp_annotations:
              summary: The guard holds new passwords for 2 account(s), even right ones. See osproxy release.
              runbook_url: https://github.com/osproxy/osproxy/blob/main/docs/runbook.md#osproxyaccountheld

  - name: half an hour over a limit, and neither one long run nor a trickle
    interval: 1m
    input_series:
      - series: osproxy_user_paced_requests_total{job="osproxy", user="ci@Default", outcome="held"}
        values: 0+60x40
      - series: osproxy_user_paced_requests_total{job="osproxy", user="innocent@Default", outcome="held"}
        values: 0+600x15 9000x24
      - series: osproxy_user_paced_requests_total{job="osproxy", user="bob@Default", outcome="held"}
        values: 0+1x40
    alert_rule_test:
      - {alertname: OsproxySustainedThrottling, eval_time: 25m, exp_alerts: []}
      - alertname: OsproxySustainedThrottling
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, job: osproxy, user: ci@Default}
            exp_annotations:
              summary: ci@Default has been over a limit for 30 minutes.
              runbook_url: https://github.com/osproxy/osproxy/blob/main/docs/runbook.md#osproxysustainedthrottling

  - name: lasting refusals by a limit, and neither one burst nor bad requests
    interval: 1m
    input_series:
      - series: osproxy_refusals_total{job="osproxy", reason="rate"}
        values: 0+2x20
      - series: osproxy_refusals_total{job="osproxy", reason="in_flight"}
        values: 0 500x19
      - series: osproxy_refusals_total{job="osproxy", reason="bad_request"}
        values: 0+60x20
      - series: osproxy_refusals_total{job="osproxy", namespace="innocent", reason="rate"}
        values: 9x20
    alert_rule_test:
      - {alertname: OsproxyRefusingRequests, eval_time: 8m, exp_alerts: []}
      - alertname: OsproxyRefusingRequests
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: osproxy, reason: rate}
            exp_annotations:
              summary: Requests are refused, not just delayed (rate).
              runbook_url: https://github.com/osproxy/osproxy/blob/main/docs/runbook.md#osproxyrefusingrequests

  - name: the cloud's lasting throttling, and not an odd 429
    interval: 1m
    input_series:
      - series: osproxy_upstream_throttled_total{job="osproxy", service="network"}
        values: 0+30x40
      - series: osproxy_upstream_throttled_total{job="osproxy", service="innocent"}
        values: 0+1x40
    alert_rule_test:
      - {alertname: OsproxyCloudThrottling, eval_time: 25m, exp_alerts: []}
      - alertname: OsproxyCloudThrottling
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, job: osproxy, service: network}
            exp_annotations:
              summary: The cloud has throttled network requests for 30 minutes.
              runbook_url: https://github.com/osproxy/osproxy/blob/main/docs/runbook.md#osproxycloudthrottling

  - name: a failing service, and not rare errors, 404s or an idle service
    interval: 1m
    input_series:
      - series: osproxy_requests_total{job="osproxy", service="network", code="200"}
        values: 0+75x20
      - series: osproxy_requests_total{job="osproxy", service="network", code="502"}
        values: 0+25x20
      - series: osproxy_requests_total{job="osproxy", service="innocent", code="404"}
        values: 0+99x20
      - series: osproxy_requests_total{job="osproxy", service="innocent", code="500"}
        values: 0+1x20
      - series: osproxy_requests_total{job="osproxy", service="image", code="500"}
        values: 7x20
    alert_rule_test:
      - {alertname: OsproxyUpstreamFailing, eval_time: 8m, exp_alerts: []}
      - alertname: OsproxyUpstreamFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: osproxy, service: network}
            exp_annotations:
              summary: 25% of network requests fail.
              runbook_url: https://github.com/osproxy/osproxy/blob/main/docs/runbook.md#osproxyupstreamfailing

  - name: a certificate in its last week, until it is renewed
    interval: 1m
    input_series:
      - series: osproxy_certificate_expiry_timestamp_seconds{job="osproxy", instance="a", certificate="server"}
        values: 606600x60 7776000x10
      - series: osproxy_certificate_lifetime_seconds{job="osproxy", instance="a", certificate="server"}
        values: 7776000x71
      - series: osproxy_certificate_expiry_timestamp_seconds{job="osproxy", instance="innocent", certificate="server"}
        values: 86400x71
      - series: osproxy_certificate_lifetime_seconds{job="osproxy", instance="innocent", certificate="server"}
        values: 86400x71
    alert_rule_test:
      - {alertname: OsproxyCertificateExpiring, eval_time: 25m, exp_alerts: []}
      - {alertname: OsproxyCertificateExpiring, eval_time: 65m, exp_alerts: []}
      - alertname: OsproxyCertificateExpiring
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, job: osproxy, instance: a, certificate: server}
            exp_annotations:
              summary: The server certificate of a is overdue for renewal.
              runbook_url: https://github.com/osproxy/osproxy/blob/main/docs/runbook.md#osproxycertificateexpiring

  - name: a certificate of one hour, only once its renewal at 40 minutes is missed, and before it expires
    interval: 1m
    input_series:
      - series: osproxy_certificate_expiry_timestamp_seconds{job="osproxy", instance="a", certificate="server"}
        values: 3600x39 6000x70
      - series: osproxy_certificate_lifetime_seconds{job="osproxy", instance="a", certificate="server"}
        values: 3600x110
    alert_rule_test:
      - {alertname: OsproxyCertificateExpiring, eval_time: 39m, exp_alerts: []}
      - {alertname: OsproxyCertificateExpiring, eval_time: 85m, exp_alerts: []}
      - alertname: OsproxyCertificateExpiring
        eval_time: 94m
        exp_alerts: &overdue
          - exp_labels: {severity: warning, job: osproxy, instance: a, certificate: server}
            exp_annotations:
              summary: The server certificate of a is overdue for renewal.
              runbook_url: https://github.com/osproxy/osproxy/blob/main/docs/runbook.md#osproxycertificateexpiring
      - {alertname: OsproxyCertificateExpiring, eval_time: 105m, exp_alerts: *overdue}

  - name: a certificate in its last week, at a proxy too old to report lifetimes
    interval: 1m
    input_series:
      - series: osproxy_certificate_expiry_timestamp_seconds{job="osproxy", instance="a", certificate="server"}
        values: 86400x10
    alert_rule_test:
      - {alertname: OsproxyCertificateExpiring, eval_time: 5m, exp_alerts: *overdue}

  - name: a store that stays down, and not one failed check
    interval: 1m
    input_series:
      - series: osproxy_store_up{job="osproxy", instance="a"}
        values: 1 0 1 1 0x6
      - series: osproxy_store_up{job="osproxy", instance="innocent"}
        values: 1x10
    alert_rule_test:
      - {alertname: OsproxyStoreDown, eval_time: 1m, exp_alerts: []}
      - {alertname: OsproxyStoreDown, eval_time: 3m, exp_alerts: []}
      - alertname: OsproxyStoreDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: osproxy, instance: a}
            exp_annotations:
              summary: a cannot use its store, so it sends Keystone no password.
              runbook_url: https://github.com/osproxy/osproxy/blob/main/docs/runbook.md#osproxystoredown

  - name: a refused file, and not a good one
    interval: 1m
    input_series:
      - series: osproxy_reloads_total{job="osproxy", instance="a", what="config", result="failure"}
        values: 0x5 1x70
      - series: osproxy_reloads_total{job="osproxy", instance="a", what="config", result="success"}
        values: 0 1x74
      - series: osproxy_reloads_total{job="osproxy", instance="innocent", what="config", result="failure"}
        values: 0x75
    alert_rule_test:
      - {alertname: OsproxyReloadFailed, eval_time: 4m, exp_alerts: []}
      - {alertname: OsproxyReloadFailed, eval_time: 70m, exp_alerts: []}
      - alertname: OsproxyReloadFailed
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, job: osproxy, instance: a, what: config, result: failure}
            exp_annotations:
              summary: a refused a changed config file within the last hour.
              runbook_url: https://github.com/osproxy/osproxy/blob/main/docs/runbook.md#osproxyreloadfailed

  - name: a proxy that stays down, and neither a restart nor another job
    interval: 1m
    input_series:
      - series: up{job="osproxy", instance="a"}
        values: 1 0 1 1 0x6
      - series: up{job="osproxy", instance="innocent"}
        values: 1x10
      - series: up{job="node", instance="b"}
        values: 0x10
    alert_rule_test:
      - {alertname: OsproxyDown, eval_time: 1m, exp_alerts: []}
      - {alertname: OsproxyDown, eval_time: 3m, exp_alerts: []}
      - alertname: OsproxyDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: osproxy, instance: a}
            exp_annotations:
              summary: a does not answer scrapes.
              runbook_url: https://github.com/osproxy/osproxy/blob/main/docs/runbook.md#osproxydown

  - name: a proxy whose target is gone, until it is back, and not a pod that is replaced
    interval: 1m
    input_series:
      - series: up{job="osproxy", instance="a"}
        values: 1 1 stale
      - series: up{job="osproxy", instance="b"}
        values: _ _ _ 1 1 stale _ _ _ _ 1 1
      - series: up{job="node", instance="c"}
        values: 1x11
    alert_rule_test:
      - {alertname: OsproxyDown, eval_time: 2m, exp_alerts: []}
      - {alertname: OsproxyDown, eval_time: 4m, exp_alerts: []}
      - {alertname: OsproxyDown, eval_time: 10m, exp_alerts: []}
      - alertname: OsproxyDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Prometheus has no osproxy to scrape.
              runbook_url: https://github.com/osproxy/osproxy/blob/main/docs/runbook.md#osproxydown
