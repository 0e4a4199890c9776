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
                  - --client-ca-file=/keys/cluster-ca.crt
                  - --requestheader-client-ca-file=/keys/front-proxy-ca.crt
                  - --requestheader-allowed-names=front-proxy-client
                  - --requestheader-username-headers=X-Remote-User
                  - --requestheader-group-headers=X-Remote-Group
                  - --requestheader-extra-headers-prefix=X-Remote-Extra-
                  - --service-account-issuer=https://kubernetes.default.svc
                  - --service-account-key-file=/keys/service-account.pub
                  - --service-account-signing-key-file=/keys/service-account.key
