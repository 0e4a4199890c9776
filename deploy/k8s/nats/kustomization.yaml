apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - nats.yaml
configMapGenerator:
  - {name: nats, files: [nats.conf]}
