apiVersion: v1
kind: Service
metadata:
  name: etcd
spec:
  clusterIP: None
  # Members must find each other before any of them is ready.
  publishNotReadyAddresses: true
  selector: {app: etcd}
  ports:
    - {name: client, port: 2379}
    - {name: peer, port: 2380}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: etcd
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: etcd}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: etcd
spec:
  serviceName: etcd
  replicas: 3
  podManagementPolicy: Parallel
  # A restarted member has a new address, and DNS gives the old one for up to 30 seconds.
  minReadySeconds: 35
  selector:
    matchLabels: {app: etcd}
  template:
    metadata:
      labels: {app: etcd}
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
            matchLabels: {app: etcd}
      containers:
        - name: etcd
          image: registry.k8s.io/etcd:3.6.16-0
          command:
            - etcd
            - --name=$(POD_NAME)
            - --data-dir=/data/etcd
            - --listen-client-urls=https://0.0.0.0:2379
            - --listen-peer-urls=https://0.0.0.0:2380
            - --listen-metrics-urls=http://0.0.0.0:2381
            - --advertise-client-urls=https://$(POD_NAME).etcd:2379
            - --initial-advertise-peer-urls=https://$(POD_NAME).etcd:2380
            - --initial-cluster=etcd-0=https://etcd-0.etcd:2380,etcd-1=https://etcd-1.etcd:2380,etcd-2=https://etcd-2.etcd:2380
            - --client-cert-auth
            - --trusted-ca-file=/keys/ca.crt
            - --cert-file=/keys/tls.crt
            - --key-file=/keys/tls.key
            - --peer-client-cert-auth
            - --peer-cert-allowed-cn=etcd
            - --peer-trusted-ca-file=/keys/ca.crt
            - --peer-cert-file=/keys/tls.crt
            - --peer-key-file=/keys/tls.key
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: ETCDCTL_ENDPOINTS, value: "https://$(POD_NAME).etcd:2379"}
            - {name: ETCDCTL_CACERT, value: /keys/ca.crt}
            - {name: ETCDCTL_CERT, value: /keys/tls.crt}
            - {name: ETCDCTL_KEY, value: /keys/tls.key}
          readinessProbe:
            httpGet: {path: /readyz, port: 2381}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /livez, port: 2381}
            initialDelaySeconds: 60
            timeoutSeconds: 15
            failureThreshold: 8
          resources:
            requests: {cpu: 200m, memory: 512Mi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: keys, mountPath: /keys, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - name: keys
          secret: {secretName: etcd-keys, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 8Gi}
