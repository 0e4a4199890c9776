# Each gateway writes audit events to its standard output. Its own log is on standard error.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - {name: audit-policy, namespace: kubestage, files: [policy.yaml]}
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: stage-gateway, namespace: kubestage}
      spec:
        template:
          spec:
            volumes:
              - {name: audit, configMap: {name: audit-policy}}
            containers:
              - name: stage
                env:
                  - {name: KUBESTAGE_AUDIT_POLICY_FILE, value: /audit/policy.yaml}
                  - {name: KUBESTAGE_AUDIT_LOG_PATH, value: "-"}
                volumeMounts:
                  - {name: audit, mountPath: /audit, readOnly: true}
