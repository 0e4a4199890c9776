# A cluster with one API server in the balancer's place, to be the host of deploy/k8s.
services:
  balancer:
    image: ${API_SERVER_IMAGE}
    entrypoint: ["${API_SERVER:-kube-apiserver}"]
    command:
      - --etcd-servers=https://etcd:2379
      - --etcd-cafile=/registry/etcd-ca.crt
      - --etcd-certfile=/registry/etcd-client.crt
      - --etcd-keyfile=/registry/etcd-client.key
      - --tls-cert-file=/gateway/serving.crt
      - --tls-private-key-file=/gateway/serving.key
      - --client-ca-file=/authn/cluster-ca.crt
      - --token-auth-file=/tokens.csv
      - --enable-bootstrap-token-auth
      - --service-account-issuer=https://kubernetes.default.svc
      - --service-account-key-file=/authn/service-account.pub
      - --service-account-signing-key-file=/authn/service-account.key
      - --requestheader-client-ca-file=/authn/front-proxy-ca.crt
      - --requestheader-allowed-names=front-proxy-client
      - --requestheader-username-headers=X-Remote-User
      - --requestheader-group-headers=X-Remote-Group
      - --requestheader-extra-headers-prefix=X-Remote-Extra-
      - --proxy-client-cert-file=/proxy/front-proxy.crt
      - --proxy-client-key-file=/proxy/front-proxy.key
      - --kubelet-client-certificate=/proxy/kubelet-client.crt
      - --kubelet-client-key=/proxy/kubelet-client.key
      - --authorization-mode=Node,RBAC
      - --enable-admission-plugins=NodeRestriction
      - --enable-aggregator-routing
      - --service-cluster-ip-range=10.96.0.0/16
    tmpfs: [/tmp]
    volumes: !override
      - ./tokens.csv:/tokens.csv:ro
      - registry-keys:/registry:ro
      - gateway-keys:/gateway:ro
      - authn-keys:/authn:ro
      - aggregator-proxy-keys:/proxy:ro
    networks: [default, store]
    depends_on: !override
      etcd: {condition: service_healthy}
