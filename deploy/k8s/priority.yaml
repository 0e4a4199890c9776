# The highest that a class of one's own may be: a control plane is not evicted for its neighbours.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: kubestage-control-plane
value: 1000000000
