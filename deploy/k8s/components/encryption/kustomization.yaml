# Needs the Secret `encryption`, with an EncryptionConfiguration in config.yaml. Edits apply by themselves.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: stage-registry, namespace: kubestage}
      spec:
        template:
          spec:
            volumes:
              - {name: encryption, secret: {secretName: encryption, defaultMode: 0440}}
            containers:
              - name: stage
                env:
                  - {name: KUBESTAGE_ENCRYPTION_PROVIDER_CONFIG, value: /encryption/config.yaml}
                  - {name: KUBESTAGE_ENCRYPTION_PROVIDER_CONFIG_AUTOMATIC_RELOAD, value: "true"}
                volumeMounts:
                  - {name: encryption, mountPath: /encryption, readOnly: true}
