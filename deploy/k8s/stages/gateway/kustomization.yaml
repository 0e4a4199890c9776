apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../stage]
nameSuffix: -gateway
labels:
  - {pairs: {app: gateway}, includeSelectors: true}
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: stage}
      spec:
        template:
          spec:
            volumes:
              - {name: keys, secret: {secretName: gateway-keys}}
            containers:
              - name: stage
                ports:
                  - {name: https, containerPort: 6443}
                args:
                  - serve
                  - gateway
                  - --bind-address=0.0.0.0
                  - --tls-cert-file=/keys/serving.crt
                  - --tls-private-key-file=/keys/serving.key
                  - --nats-servers=tls://nats-0.nats:4222,tls://nats-1.nats:4222,tls://nats-2.nats:4222
                  - --nats-tls
                  - --shutdown-delay-duration=10s
