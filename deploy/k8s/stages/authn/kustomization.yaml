apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../stage]
nameSuffix: -authn
labels:
  - {pairs: {app: authn}, includeSelectors: true}
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: stage}
      spec:
        template:
          spec:
            volumes:
              - {name: keys, secret: {secretName: authn-keys}}
            containers:
              - name: stage
                args:
                  - serve
                  - authn
                  - --service-account-issuer=https://kubernetes.default.svc
                  - --service-account-key-file=/keys/service-account.pub
                  - --service-account-signing-key-file=/keys/service-account.key
