apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: etcd-backups, namespace: kubestage}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: etcd-backup, namespace: kubestage}
spec:
  podSelector: {matchLabels: {app: etcd}}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 2379}]
      from:
        - podSelector: {matchLabels: {app: etcd-backup}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: etcd-backup, namespace: kubestage}
spec:
  schedule: "17 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      activeDeadlineSeconds: 1800
      template:
        metadata:
          labels: {app: etcd-backup}
        spec:
          restartPolicy: OnFailure
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            fsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          initContainers:
            - name: snapshot
              image: registry.k8s.io/etcd:3.6.16-0
              command:
                - etcdctl
                # Any member: the name has an address for each, and a later try may pick another.
                - --endpoints=https://etcd:2379
                - --cacert=/keys/ca.crt
                - --cert=/keys/tls.crt
                - --key=/keys/tls.key
                - snapshot
                - save
                - /backups/unfinished
              securityContext: &confined
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: keys, mountPath: /keys, readOnly: true}
                - {name: backups, mountPath: /backups}
          containers:
            # etcd's image has no shell.
            - name: keep
              image: kubestage
              workingDir: /backups
              command:
                - sh
                - -ec
                - |
                  mv unfinished "$(date -u +%Y%m%dT%H%M%SZ).db"
                  ls *.db | head -n -24 | while read -r old; do rm "$old"; done
                  ls *.db
              securityContext: *confined
              volumeMounts:
                - {name: backups, mountPath: /backups}
          volumes:
            - name: keys
              secret: {secretName: etcd-keys, defaultMode: 0440}
            - name: backups
              persistentVolumeClaim: {claimName: etcd-backups}
