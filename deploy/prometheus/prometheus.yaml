# Scrapes one osproxy on this host. The dashboards and alerts take any job name;
# only OsproxyDown needs one that contains "osproxy".
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yaml

scrape_configs:
  - job_name: osproxy
    static_configs:
      - targets: ["127.0.0.1:5444"] # admin_listen
