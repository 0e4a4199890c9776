apiVersion: apps/v1
kind: Deployment
metadata:
  name: stage
spec:
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  # Callers find a replica by DNS, so an old one stays until their caches know the new one.
  minReadySeconds: 35
  selector:
    matchLabels: {tier: stage}
  template:
    metadata:
      labels: {tier: stage}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      priorityClassName: kubestage-control-plane
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 90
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
            matchLabels: {tier: stage}
      containers:
        - name: stage
          image: kubestage
          # Flags that several stages take. A stage ignores a variable for a flag that it lacks.
          env:
            - {name: KUBESTAGE_RPC_ADDRESS, value: "0.0.0.0:7000"}
            - {name: KUBESTAGE_ADMIN_ADDRESS, value: "0.0.0.0:8080"}
            - {name: KUBESTAGE_STAGE_CERT_DIR, value: /keys}
            - name: KUBESTAGE_PEER
              value: |
                authn=stage-authn:7000
                authz=stage-authz:7000
                admission=stage-admission:7000
                registry=stage-registry:7000
                aggregator-proxy=stage-aggregator-proxy:7000
            - {name: KUBESTAGE_CLIENT_CA_FILE, value: /keys/cluster-ca.crt}
            - {name: KUBESTAGE_REQUESTHEADER_CLIENT_CA_FILE, value: /keys/front-proxy-ca.crt}
            - {name: KUBESTAGE_REQUESTHEADER_ALLOWED_NAMES, value: front-proxy-client}
            - {name: KUBESTAGE_REQUESTHEADER_USERNAME_HEADERS, value: X-Remote-User}
            - {name: KUBESTAGE_REQUESTHEADER_GROUP_HEADERS, value: X-Remote-Group}
            - {name: KUBESTAGE_REQUESTHEADER_EXTRA_HEADERS_PREFIX, value: X-Remote-Extra-}
            - {name: KUBESTAGE_SPREAD_CONNECTIONS, value: "true"}
            - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://jaeger:4317"}
            - {name: OTEL_TRACES_SAMPLER, value: parentbased_traceidratio}
            - {name: OTEL_TRACES_SAMPLER_ARG, value: "0.01"}
          ports:
            - {name: grpc, containerPort: 7000}
            - {name: admin, containerPort: 8080}
          startupProbe:
            httpGet: {path: /livez, port: admin}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /livez, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          # A replica has one thread, so it can use one core at most.
          resources:
            requests: {cpu: 500m, memory: 192Mi}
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
          secret: {defaultMode: 0440}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: stage
spec:
  clusterIP: None
  selector: {tier: stage}
  ports:
    - {name: grpc, port: 7000}
    - {name: admin, port: 8080}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: stage
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: stage}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        # Calls go to the least loaded replica, so all are about as busy as their average.
        target: {type: AverageValue, averageValue: 700m}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: stage
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {tier: stage}
