# What every stage has in common. Each folder of ../stages names it, and adds its flags and keys.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - stage.yaml
