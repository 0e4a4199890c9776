# Who may connect to whom. Every stage calls the registry, for its mirrors.
# Egress stays open: webhooks, extension servers, kubelets and identity providers can be anywhere.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-by-default
spec:
  podSelector: {}
  policyTypes: [Ingress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gateway
spec:
  podSelector: {matchLabels: {app: gateway}}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 6443}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: authn
spec:
  podSelector: {matchLabels: {app: authn}}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7000}]
      from:
        - podSelector:
            matchExpressions: [{key: app, operator: In, values: [gateway, registry]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: authz
spec:
  podSelector: {matchLabels: {app: authz}}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7000}]
      from:
        - podSelector:
            matchExpressions: [{key: app, operator: In, values: [gateway, registry, admission, aggregator-proxy]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: admission
spec:
  podSelector: {matchLabels: {app: admission}}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7000}]
      from:
        - podSelector:
            matchExpressions: [{key: app, operator: In, values: [registry]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: aggregator-proxy
spec:
  podSelector: {matchLabels: {app: aggregator-proxy}}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7000}]
      from:
        - podSelector:
            matchExpressions: [{key: app, operator: In, values: [gateway]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: registry
spec:
  podSelector: {matchLabels: {app: registry}}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7000}]
      from:
        - podSelector:
            matchExpressions: [{key: app, operator: In, values: [gateway, authn, authz, admission, aggregator-proxy]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: etcd
spec:
  podSelector: {matchLabels: {app: etcd}}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 2379}]
      from:
        - podSelector:
            matchExpressions: [{key: app, operator: In, values: [registry]}]
    - ports: [{port: 2380}]
      from:
        - podSelector:
            matchExpressions: [{key: app, operator: In, values: [etcd]}]
    - ports: [{port: 2381}]
      from:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nats
spec:
  podSelector: {matchLabels: {app: nats}}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 4222}]
      from:
        - podSelector:
            matchExpressions: [{key: app, operator: In, values: [gateway, registry]}]
    - ports: [{port: 6222}]
      from:
        - podSelector:
            matchExpressions: [{key: app, operator: In, values: [nats]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: jaeger
spec:
  podSelector: {matchLabels: {app: jaeger}}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 4317}]
      from:
        - podSelector: {matchLabels: {tier: stage}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: metrics
spec:
  podSelector: {matchLabels: {tier: stage}}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8080}]
      from:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
