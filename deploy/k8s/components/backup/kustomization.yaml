# A snapshot of etcd every hour, in the volume `etcd-backups`. The newest 24 are kept.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [backup.yaml]
