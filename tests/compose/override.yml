# What the tests change: the exporter, since the stand-in Jaeger has no OTLP, and users with tokens.
x-contained: &contained
  # The name of a service that is down is not looked up outside the project.
  dns: [127.0.0.1]

x-stage: &stage
  <<: *contained
  environment:
    OTEL_TRACES_EXPORTER: zipkin
    OTEL_EXPORTER_ZIPKIN_ENDPOINT: http://jaeger:9411/api/v2/spans
    KUBESTAGE_TOKEN_AUTH_FILE: /tokens.csv

services:
  gateway: *stage
  authz: *stage
  admission: *stage
  registry: *stage
  aggregator-proxy: *stage
  authn:
    <<: *stage
    volumes: ["./tokens.csv:/tokens.csv:ro"]
  balancer: *contained
  kube-controller-manager: *contained
  kube-scheduler: *contained
  prometheus: *contained
  node-invitation:
    <<: *contained
    user: "0:0"
  # Its runtime starts processes and nests no container, so it needs only to mount and to route.
  node:
    <<: *contained
    user: "0:0"
    privileged: false
    cap_add: [SYS_ADMIN, NET_ADMIN]
    environment: {NODE_OFFLINE: "true"}
    volumes:
      - ./tests:/harness/tests:ro
      - ./tests/cluster/runtime/kubelet.conf:/etc/kubernetes/kubelet.d/processes.conf:ro
  jaeger:
    environment:
      COLLECTOR_ZIPKIN_HOST_PORT: ":9411"
      JAEGER_DISABLED: "true"
      MEMORY_MAX_TRACES: "20000"
