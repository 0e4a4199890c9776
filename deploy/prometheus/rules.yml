# Alerts about the stages. Those for kube-apiserver, such as kubernetes-mixin's, work beside them.
groups:
  - name: kubestage
    rules:
      - alert: KubestageReplicaDown
        expr: >-
          min by (app, instance) (up{job="apiserver"}) < 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A replica of {{ $labels.app }} does not answer scrapes."
      - alert: KubestageStageMissing
        expr: >-
          max by (stage, peer) (kubestage_peer_replicas) < 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.stage }} finds no ready replica of {{ $labels.peer }}."
      - alert: KubestageStageSaturated
        expr: >-
          avg by (app) (rate(process_cpu_seconds_total{job="apiserver"}[5m])) > 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The replicas of {{ $labels.app }} each use most of their one core. Add more."
      - alert: KubestageEventLoopLate
        expr: >-
          histogram_quantile(0.99, sum by (stage, le)
          (rate(kubestage_event_loop_lag_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Work at {{ $labels.stage }} waits for its event loop."
      - alert: KubestageCallsFailing
        expr: >-
          (sum by (stage) (rate(kubestage_call_duration_seconds_count{code=~"5.."}[5m])) or 0 * sum
          by (stage) (rate(kubestage_call_duration_seconds_count[5m]))) / sum by (stage)
          (rate(kubestage_call_duration_seconds_count[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "More than one call in twenty fails at {{ $labels.stage }}."
      - alert: KubestageEtcdSlow
        expr: >-
          histogram_quantile(0.99, sum by (le) (rate(etcd_request_duration_seconds_bucket[5m]))) >
          0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Calls to etcd are slow."
      - alert: KubestageEtcdLarge
        expr: >-
          max(apiserver_storage_size_bytes) > 1700000000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "etcd's file is near its default quota of 2 GiB."
      - alert: KubestageUnreadableValues
        expr: >-
          max(kubestage_unreadable_values) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Stored objects cannot be read. The registry's log names them, and any key that is missing."
