# kubectl apply -k deploy/k8s
# kubestage certs --dir ~/kubestage-keys --secrets kubestage | kubectl apply --server-side -f -
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kubestage
resources:
  - namespace.yaml
  - priority.yaml
  - stages/gateway
  - stages/authn
  - stages/authz
  - stages/admission
  - stages/registry
  - stages/aggregator-proxy
  - api.yaml
  - controllers.yaml
  - etcd.yaml
  - nats
  - jaeger.yaml
  - network-policies.yaml
images:
  # Point this at where you pushed the image.
  - name: kubestage
    newName: kubestage
    newTag: local
