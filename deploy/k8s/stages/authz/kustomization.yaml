apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../stage]
nameSuffix: -authz
labels:
  - {pairs: {app: authz}, includeSelectors: true}
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: stage}
      spec:
        template:
          spec:
            volumes:
              - {name: keys, secret: {secretName: authz-keys}}
            containers:
              - name: stage
                args:
                  - serve
                  - authz
                  - --authorization-mode=Node,RBAC
