apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../stage]
nameSuffix: -admission
labels:
  - {pairs: {app: admission}, includeSelectors: true}
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: stage}
      spec:
        template:
          spec:
            volumes:
              - {name: keys, secret: {secretName: admission-keys}}
            containers:
              - name: stage
                args:
                  - serve
                  - admission
                  - --enable-admission-plugins=NodeRestriction
