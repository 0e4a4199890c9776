# deploy/k8s for one node of two cores: one replica of each stage to begin with, and small requests.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../k8s]
# components:
#   - ../k8s/components/audit
#   - ../k8s/components/encryption
#   - ../k8s/components/backup
images:
  # Point this at where you pushed the image.
  - name: kubestage
    newName: kubestage
    newTag: local
replicas:
  - {name: kube-controller-manager, count: 1}
  - {name: kube-scheduler, count: 1}
patches:
  - target: {kind: HorizontalPodAutoscaler}
    patch: |
      - {op: replace, path: /spec/minReplicas, value: 1}
      - {op: replace, path: /spec/maxReplicas, value: 2}
  - target: {kind: Deployment|StatefulSet}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/resources/requests/cpu, value: 20m}
