# The controllers of the cluster that kubestage serves. One of each pair leads.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kube-controller-manager
spec:
  replicas: 2
  selector:
    matchLabels: {app: kube-controller-manager}
  template:
    metadata:
      labels: {app: kube-controller-manager}
    spec:
      priorityClassName: kubestage-control-plane
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: kube-controller-manager}
      containers:
        - name: kube-controller-manager
          image: registry.k8s.io/kube-controller-manager:v1.34.3
          command:
            - kube-controller-manager
            - --kubeconfig=/keys/kubeconfig
            - --controllers=*,tokencleaner
            - --use-service-account-credentials
            - --service-account-private-key-file=/keys/service-account.key
            - --root-ca-file=/keys/cluster-ca.crt
            - --cluster-signing-cert-file=/keys/signer.crt
            - --cluster-signing-key-file=/keys/cluster-ca.key
            - --flex-volume-plugin-dir=/tmp/volume-plugins
          livenessProbe:
            httpGet: {path: /healthz, port: 10257, scheme: HTTPS}
            initialDelaySeconds: 30
            timeoutSeconds: 15
            failureThreshold: 8
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: keys, mountPath: /keys, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: keys
          secret: {secretName: kube-controller-manager-keys, defaultMode: 0440}
        - name: tmp
          emptyDir: {}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kube-scheduler
spec:
  replicas: 2
  selector:
    matchLabels: {app: kube-scheduler}
  template:
    metadata:
      labels: {app: kube-scheduler}
    spec:
      priorityClassName: kubestage-control-plane
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: kube-scheduler}
      containers:
        - name: kube-scheduler
          image: registry.k8s.io/kube-scheduler:v1.34.3
          command:
            - kube-scheduler
            - --kubeconfig=/keys/kubeconfig
          livenessProbe:
            httpGet: {path: /healthz, port: 10259, scheme: HTTPS}
            initialDelaySeconds: 30
            timeoutSeconds: 15
            failureThreshold: 8
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: keys, mountPath: /keys, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: keys
          secret: {secretName: kube-scheduler-keys, defaultMode: 0440}
        - name: tmp
          emptyDir: {}
