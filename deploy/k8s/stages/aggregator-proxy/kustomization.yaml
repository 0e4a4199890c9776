apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../stage]
nameSuffix: -aggregator-proxy
labels:
  - {pairs: {app: aggregator-proxy}, includeSelectors: true}
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: stage}
      spec:
        template:
          spec:
            volumes:
              - {name: keys, secret: {secretName: aggregator-proxy-keys}}
            containers:
              - name: stage
                args:
                  - serve
                  - aggregator-proxy
                  - --proxy-client-cert-file=/keys/front-proxy.crt
                  - --proxy-client-key-file=/keys/front-proxy.key
                  - --kubelet-client-certificate=/keys/kubelet-client.crt
                  - --kubelet-client-key=/keys/kubelet-client.key
