# docker compose up --scale authz=3
# export KUBECONFIG=$PWD/deploy/compose/client/kubeconfig     Traces: http://127.0.0.1:16686
name: kubestage

x-healthcheck: &healthcheck
  interval: 5s
  timeout: 10s
  retries: 3
  start_period: 2m

x-confined: &confined
  user: "65532:65532"
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

# `certs` builds it, once for all.
x-image: &image
  image: ${KUBESTAGE_IMAGE:-kubestage:local}
  pull_policy: never

x-stage: &stage
  <<: [*confined, *image]
  tmpfs: [/tmp]
  stop_grace_period: 90s
  # Flags that several stages take. A stage ignores a variable for a flag that it lacks.
  environment:
    KUBESTAGE_RPC_ADDRESS: 0.0.0.0:7000
    KUBESTAGE_ADMIN_ADDRESS: 0.0.0.0:8080
    KUBESTAGE_STAGE_CERT_DIR: /keys
    KUBESTAGE_PEER: |
      authn=authn:7000
      authz=authz:7000
      admission=admission:7000
      registry=registry:7000
      aggregator-proxy=aggregator-proxy:7000
    KUBESTAGE_CLIENT_CA_FILE: /keys/cluster-ca.crt
    KUBESTAGE_REQUESTHEADER_CLIENT_CA_FILE: /keys/front-proxy-ca.crt
    KUBESTAGE_REQUESTHEADER_ALLOWED_NAMES: front-proxy-client
    KUBESTAGE_REQUESTHEADER_USERNAME_HEADERS: X-Remote-User
    KUBESTAGE_REQUESTHEADER_GROUP_HEADERS: X-Remote-Group
    KUBESTAGE_REQUESTHEADER_EXTRA_HEADERS_PREFIX: X-Remote-Extra-
    KUBESTAGE_SPREAD_CONNECTIONS: "true"
    # A stage can reach a pod's address, but not a Service's.
    KUBESTAGE_ENABLE_AGGREGATOR_ROUTING: "true"
    OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4317
  healthcheck:
    <<: *healthcheck
    # Starting Python for each check would cost more than an idle replica does.
    test:
      - CMD
      - bash
      - -ec
      - >-
        exec 3<>/dev/tcp/127.0.0.1/8080;
        printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3;
        read -r _ code _ <&3; test "$$code" = 200
  # A stage waits for the others by itself. This order is for stopping: callers go first.
  depends_on:
    registry: &started {condition: service_started}

# The only containers that see every key. They are root in order to give each key to its holder.
x-certs: &certs
  <<: *image
  user: "0:0"
  network_mode: none
  read_only: true
  cap_drop: [ALL]
  cap_add: [CHOWN, DAC_OVERRIDE]
  entrypoint:
    - kubestage
    - certs
    - --dir=/pki
    - --owner=65532
    - --host=balancer
    - --host=10.96.0.1
    - --etcd-host=etcd
    - --nats-host=nats
    - --controllers-server=https://balancer:6443
    - --server=https://127.0.0.1:${API_PORT:-6443}
    - --kubeconfig=/client/kubeconfig
  volumes:
    - ./deploy/compose/client:/client
    - authorities:/pki/authorities
    - admin-keys:/pki/admin
    - gateway-keys:/pki/gateway
    - authn-keys:/pki/authn
    - authz-keys:/pki/authz
    - admission-keys:/pki/admission
    - registry-keys:/pki/registry
    - aggregator-proxy-keys:/pki/aggregator-proxy
    - etcd-keys:/pki/etcd
    - nats-keys:/pki/nats
    - kube-controller-manager-keys:/pki/kube-controller-manager
    - kube-scheduler-keys:/pki/kube-scheduler

x-controller: &controller
  <<: *confined
  profiles: [controllers, node]
  tmpfs: [/tmp]
  depends_on:
    balancer: *started

x-node: &node
  image: ${NODE_IMAGE:-kindest/node:v1.34.3}
  profiles: [node]

services:
  certs:
    <<: *certs
    build:
      context: .
      args:
        PYTHON_IMAGE: ${PYTHON_IMAGE:-python:3.14-slim}

  renewer:
    <<: *certs
    command: [renew, --keep-renewing]
    restart: unless-stopped
    depends_on:
      certs: &done {condition: service_completed_successfully}

  etcd:
    image: ${ETCD_IMAGE:-registry.k8s.io/etcd:3.6.16-0}
    command:
      - etcd
      - --data-dir=/data/etcd
      - --listen-client-urls=https://0.0.0.0:2379
      - --advertise-client-urls=https://etcd:2379
      - --listen-peer-urls=http://127.0.0.1:2380
      - --client-cert-auth
      - --trusted-ca-file=/keys/ca.crt
      - --cert-file=/keys/tls.crt
      - --key-file=/keys/tls.key
    environment:
      ETCDCTL_ENDPOINTS: https://etcd:2379
      ETCDCTL_CACERT: /keys/ca.crt
      ETCDCTL_CERT: /keys/tls.crt
      ETCDCTL_KEY: /keys/tls.key
    healthcheck:
      <<: *healthcheck
      test: [CMD, etcdctl, endpoint, health]
    volumes: ["etcd-keys:/keys:ro", "etcd-data:/data"]
    networks: [store]
    restart: unless-stopped
    depends_on:
      certs: *done

  nats:
    <<: *confined
    image: ${NATS_IMAGE:-nats:2.11-alpine}
    command: [nats-server, --config, /config/nats.conf]
    healthcheck:
      <<: *healthcheck
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
    volumes: ["nats-keys:/keys:ro", "./deploy/compose/nats.conf:/config/nats.conf:ro"]
    networks: [bus]
    depends_on:
      certs: *done

  jaeger:
    image: ${JAEGER_IMAGE:-jaegertracing/jaeger:2.10.0}
    environment:
      JAEGER_LISTEN_HOST: 0.0.0.0
    ports: ["127.0.0.1:${JAEGER_PORT:-16686}:16686"]
    restart: unless-stopped

  registry:
    <<: *stage
    command:
      - serve
      - registry
      - --etcd-servers=https://etcd:2379
      - --etcd-cafile=/keys/etcd-ca.crt
      - --etcd-certfile=/keys/etcd-client.crt
      - --etcd-keyfile=/keys/etcd-client.key
      - --nats-servers=tls://nats:4222
      - --nats-tls
      - --service-cluster-ip-range=10.96.0.0/16
    volumes: ["registry-keys:/keys:ro"]
    networks: [default, store, bus]
    depends_on:
      etcd: *started
      nats: *started

  authn:
    <<: *stage
    command:
      - serve
      - authn
      - --enable-bootstrap-token-auth
      - --service-account-issuer=https://kubernetes.default.svc
      - --service-account-key-file=/keys/service-account.pub
      - --service-account-signing-key-file=/keys/service-account.key
    volumes: ["authn-keys:/keys:ro"]

  authz:
    <<: *stage
    command: [serve, authz, "--authorization-mode=Node,RBAC"]
    volumes: ["authz-keys:/keys:ro"]

  admission:
    <<: *stage
    command: [serve, admission, --enable-admission-plugins=NodeRestriction]
    volumes: ["admission-keys:/keys:ro"]

  aggregator-proxy:
    <<: *stage
    command:
      - serve
      - aggregator-proxy
      - --proxy-client-cert-file=/keys/front-proxy.crt
      - --proxy-client-key-file=/keys/front-proxy.key
      - --kubelet-client-certificate=/keys/kubelet-client.crt
      - --kubelet-client-key=/keys/kubelet-client.key
    volumes: ["aggregator-proxy-keys:/keys:ro"]

  gateway:
    <<: *stage
    command:
      - serve
      - gateway
      - --bind-address=0.0.0.0
      - --tls-cert-file=/keys/serving.crt
      - --tls-private-key-file=/keys/serving.key
      - --nats-servers=tls://nats:4222
      - --nats-tls
      - --shutdown-delay-duration=4s
    volumes: ["gateway-keys:/keys:ro"]
    networks: [default, bus]
    depends_on:
      authn: *started
      authz: *started
      admission: *started
      aggregator-proxy: *started

  balancer:
    <<: *confined
    image: ${HAPROXY_IMAGE:-haproxy:3.2-alpine}
    command: [haproxy, -db, -f, /config/haproxy.cfg]
    # The image's own signal waits for every watch to end.
    stop_signal: SIGTERM
    ports: ["127.0.0.1:${API_PORT:-6443}:6443"]
    volumes: ["./deploy/compose/haproxy.cfg:/config/haproxy.cfg:ro"]
    depends_on:
      gateway: {condition: service_healthy}

  kube-controller-manager:
    <<: *controller
    image: ${CONTROLLER_MANAGER_IMAGE:-registry.k8s.io/kube-controller-manager:v1.34.3}
    command:
      - kube-controller-manager
      - --kubeconfig=/keys/kubeconfig
      - --secure-port=0
      - --controllers=*,tokencleaner
      - --use-service-account-credentials
      - --service-account-private-key-file=/keys/service-account.key
      - --root-ca-file=/keys/cluster-ca.crt
      - --cluster-signing-cert-file=/keys/signer.crt
      - --cluster-signing-key-file=/keys/cluster-ca.key
      - --flex-volume-plugin-dir=/tmp/volume-plugins
    volumes: ["kube-controller-manager-keys:/keys:ro"]

  kube-scheduler:
    <<: *controller
    image: ${SCHEDULER_IMAGE:-registry.k8s.io/kube-scheduler:v1.34.3}
    command: [kube-scheduler, --kubeconfig=/keys/kubeconfig, --secure-port=0]
    volumes: ["kube-scheduler-keys:/keys:ro"]

  prometheus:
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    profiles: [monitoring]
    command: [--config.file=/config/prometheus.yml, --storage.tsdb.path=/prometheus]
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes: ["./deploy/prometheus:/config:ro"]
    restart: unless-stopped

  # Holds the administrator's key for a moment, so that the node never does.
  node-invitation:
    <<: *node
    entrypoint: [/config/invite]
    read_only: true
    cap_drop: [ALL]
    tmpfs: [/tmp]
    environment: {HOME: /tmp}
    volumes:
      - ./deploy/compose/node:/config:ro
      - admin-keys:/admin:ro
      - node-invitation:/join
    depends_on:
      balancer: *started

  node:
    <<: *node
    entrypoint: [/config/start]
    hostname: node
    privileged: true
    cgroup: private
    # These are its own network's, and not the machine's.
    sysctls: {net.ipv4.ip_forward: 1, net.ipv4.conf.all.proxy_arp: 1}
    init: true
    stop_signal: SIGTERM
    restart: unless-stopped
    tmpfs: ["/run:exec", /tmp]
    volumes:
      - ./deploy/compose/node:/config:ro
      - node-invitation:/join:ro
      - node-data:/var
    healthcheck:
      <<: *healthcheck
      test:
        - CMD
        - kubectl
        - --kubeconfig=/etc/kubernetes/kubelet.conf
        - wait
        - --for=condition=Ready
        - node/node
      interval: 15s
    depends_on:
      node-invitation: *done
      kube-controller-manager: *started
      kube-scheduler: *started

  # A shell beside etcd's data, for deploy/compose/restore: etcd's own image has none.
  etcd-files:
    <<: *image
    profiles: [maintenance]
    user: "0:0"
    network_mode: none
    entrypoint: [sh, -ec]
    volumes: ["etcd-data:/data"]

networks:
  store: {internal: true}
  bus: {internal: true}

volumes:
  etcd-data:
  node-data:
  node-invitation:
  authorities:
  admin-keys:
  gateway-keys:
  authn-keys:
  authz-keys:
  admission-keys:
  registry-keys:
  aggregator-proxy-keys:
  etcd-keys:
  nats-keys:
  kube-controller-manager-keys:
  kube-scheduler-keys:
