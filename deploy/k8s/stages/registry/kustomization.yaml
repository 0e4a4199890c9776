apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../stage]
nameSuffix: -registry
labels:
  - {pairs: {app: registry}, includeSelectors: true}
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: stage}
      spec:
        template:
          spec:
            volumes:
              - {name: keys, secret: {secretName: registry-keys}}
            containers:
              - name: stage
                # Each replica caches every object.
                resources:
                  requests: {memory: 512Mi}
                  limits: {memory: 4Gi}
                args:
                  - serve
                  - registry
                  - --etcd-servers=https://etcd-0.etcd:2379,https://etcd-1.etcd:2379,https://etcd-2.etcd:2379
                  - --etcd-cafile=/keys/etcd-ca.crt
                  - --etcd-certfile=/keys/etcd-client.crt
                  - --etcd-keyfile=/keys/etcd-client.key
                  - --nats-servers=tls://nats-0.nats:4222,tls://nats-1.nats:4222,tls://nats-2.nats:4222
                  - --nats-tls
                  - --service-cluster-ip-range=10.96.0.0/16
  # Every replica follows every write, so a fifth would add little but a copy of the cache.
  - target: {kind: HorizontalPodAutoscaler}
    patch: |
      - {op: replace, path: /spec/maxReplicas, value: 4}
