# For the `monitoring` profile of docker-compose.yml. kubernetes.yml is the same for deploy/k8s.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [rules.yml]
scrape_configs:
  # The name by which kube-apiserver's usual alerts and dashboards find it.
  - job_name: apiserver
    dns_sd_configs:
      - names: [gateway, authn, authz, admission, registry, aggregator-proxy]
        type: A
        port: 8080
        refresh_interval: 5s
    relabel_configs:
      - {source_labels: [__meta_dns_name], target_label: app}
