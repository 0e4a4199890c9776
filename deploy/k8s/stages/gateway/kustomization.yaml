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
                env:
                  - name: KUBESTAGE_ADVERTISE_ADDRESS
                    valueFrom: {fieldRef: {fieldPath: status.podIP}}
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
  # One client's connection can saturate a gateway. Beside an idle one the average is 500m, and
  # the controller ignores a tenth over its target.
  - target: {kind: HorizontalPodAutoscaler}
    patch: |
      - {op: replace, path: /spec/metrics/0/resource/target/averageValue, value: 400m}
