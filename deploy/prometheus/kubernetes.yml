# For a Prometheus in the namespace `monitoring`, which may list and watch the pods of `kubestage`.
rule_files: [rules.yml]
scrape_configs:
  - job_name: apiserver
    kubernetes_sd_configs:
      - role: pod
        namespaces: {names: [kubestage]}
        selectors: [{role: pod, label: tier=stage}]
    relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_container_port_name], regex: admin, action: keep}
      - {source_labels: [__meta_kubernetes_pod_label_app], target_label: app}
