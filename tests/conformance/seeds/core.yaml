apiVersion: v1
kind: Namespace
metadata: {name: $NS-seed}
spec: {finalizers: [example.com/keep]}
status:
  phase: Active
  conditions: [{type: Seen, status: "True", lastTransitionTime: 2020-01-02T03:04:05Z}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: plain}
data: {a.txt: text}
binaryData: {other: AAEC}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: frozen}
immutable: true
data: {a.txt: text}
binaryData: {b.bin: AAEC}
---
apiVersion: v1
kind: Secret
metadata: {name: opaque}
immutable: true
data: {a: YQ==}
stringData: {b: text}
---
apiVersion: v1
kind: Secret
metadata: {name: tls}
type: kubernetes.io/tls
data: {tls.crt: YQ==, tls.key: YQ==}
---
apiVersion: v1
kind: Secret
metadata: {name: docker}
type: kubernetes.io/dockerconfigjson
data: {.dockerconfigjson: e30=}
---
apiVersion: v1
kind: Secret
metadata: {name: dockercfg}
type: kubernetes.io/dockercfg
data: {.dockercfg: e30=}
---
apiVersion: v1
kind: Secret
metadata: {name: basic}
type: kubernetes.io/basic-auth
data: {username: YQ==}
---
apiVersion: v1
kind: Secret
metadata: {name: ssh}
type: kubernetes.io/ssh-auth
data: {ssh-privatekey: YQ==}
---
apiVersion: v1
kind: Secret
metadata: {name: token, annotations: {kubernetes.io/service-account.name: robot}}
type: kubernetes.io/service-account-token
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: robot, annotations: {kubernetes.io/enforce-mountable-secrets: "true"}}
secrets: [{name: token, kind: Secret}]
imagePullSecrets: [{name: pull}]
---
apiVersion: v1
kind: Service
metadata: {name: internal}
spec:
  clusterIP: 10.96.0.20
  clusterIPs: [10.96.0.20]
  ipFamilies: [IPv4]
  selector: {app: web}
  sessionAffinity: ClientIP
  sessionAffinityConfig: {clientIP: {timeoutSeconds: 60}}
  externalIPs: [192.0.2.7]
  trafficDistribution: PreferClose
  ports:
    - {name: http, port: 80, targetPort: web, appProtocol: http}
    - {name: dns, port: 53, protocol: UDP}
status:
  conditions:
    - {type: Seen, status: "True", reason: Seen, message: "", lastTransitionTime: 2020-01-02T03:04:05Z}
---
apiVersion: v1
kind: Service
metadata: {name: balanced}
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  healthCheckNodePort: 30021
  loadBalancerClass: example.com/balancer
  loadBalancerIP: 192.0.2.8
  loadBalancerSourceRanges: [192.0.2.0/24]
  ipFamilyPolicy: PreferDualStack
  ports:
    - {name: tcp, port: 53, nodePort: 30020}
    - {name: udp, port: 53, protocol: UDP}
status:
  loadBalancer:
    ingress:
      - {ip: 192.0.2.8, ipMode: Proxy, ports: [{port: 53, protocol: TCP, error: example.com/Busy}]}
      - {hostname: lb.example.com}
---
apiVersion: v1
kind: Service
metadata: {name: node-port}
spec: {type: NodePort, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: headless}
spec: {clusterIP: None, selector: {app: web}}
---
apiVersion: v1
kind: Service
metadata: {name: name-only}
spec: {clusterIP: None, ipFamilies: [IPv6, IPv4], ipFamilyPolicy: RequireDualStack}
---
apiVersion: v1
kind: Service
metadata: {name: alias}
spec: {type: ExternalName, externalName: db.example.com.}
---
apiVersion: v1
kind: Endpoints
metadata: {name: web}
subsets:
  - addresses:
      - {ip: 192.0.2.2, hostname: b, nodeName: node-1, targetRef: {kind: Pod, name: b}}
      - {ip: 192.0.2.1}
    notReadyAddresses: [{ip: 192.0.2.3}]
    ports: [{name: https, port: 443, appProtocol: https}, {name: dns, port: 53, protocol: UDP}]
---
apiVersion: v1
kind: Event
metadata: {name: classic}
involvedObject: {kind: Pod, namespace: $NS, name: web, apiVersion: v1, fieldPath: spec}
reason: Started
message: " It started. "
source: {component: kubelet, host: node-1}
firstTimestamp: 2020-01-02T03:04:05Z
lastTimestamp: 2020-01-02T03:05:05Z
count: 2
type: Normal
---
apiVersion: v1
kind: Event
metadata: {name: timed}
involvedObject: {kind: Pod, namespace: $NS, name: web}
eventTime: 2020-01-02T03:04:05.000006Z
reason: Started
action: Start
reportingComponent: example.com/agent
reportingInstance: agent-1
series: {count: 3, lastObservedTime: 2020-01-02T03:04:05.000006Z}
---
apiVersion: events.k8s.io/v1
kind: Event
metadata: {name: newer}
regarding: {kind: Pod, namespace: $NS, name: web}
related: {kind: Node, name: node-1}
eventTime: 2020-01-02T03:04:05.000006Z
reason: Started
action: Start
note: It started.
type: Warning
reportingController: example.com/agent
reportingInstance: agent-1
series: {count: 3, lastObservedTime: 2020-01-02T03:04:05.000006Z}
---
apiVersion: v1
kind: Node
metadata:
  name: $NS-node
  labels: {node-role.kubernetes.io/worker: "", kubernetes.io/role: edge}
spec:
  podCIDR: 10.1.0.0/24
  podCIDRs: [10.1.0.0/24, "2001:db8:1::/64"]
  providerID: example://node
  unschedulable: true
  taints: [{key: example.com/busy, value: very, effect: NoSchedule}]
status:
  capacity: {cpu: "4", pods: "110", example.com/gpu: "1"}
  allocatable: {cpu: 3500m}
  conditions: [{type: Ready, status: "True"}]
  addresses: [{type: InternalIP, address: 127.0.0.1}, {type: Hostname, address: localhost}]
  nodeInfo: {kubeletVersion: v1.34.0, osImage: Linux, swap: {capacity: 1}}
  config:
    active:
      configMap: {namespace: a, name: b, uid: c, resourceVersion: "1", kubeletConfigKey: kubelet}
---
apiVersion: v1
kind: Node
metadata: {name: $NS-bare}
---
apiVersion: v1
kind: LimitRange
metadata: {name: limits}
spec:
  limits:
    - type: Container
      max: {cpu: "2", example.com/gpu: "1"}
      min: {cpu: 100m}
      default: {cpu: "1"}
      defaultRequest: {cpu: 500m}
      maxLimitRequestRatio: {cpu: "4"}
    - {type: Pod, max: {memory: 1Gi}}
    - {type: PersistentVolumeClaim, min: {storage: 1Gi}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: scoped}
spec:
  hard: {pods: "10", requests.cpu: "1", limits.cpu: "2", count/jobs.batch: "1"}
  scopes: [NotTerminating]
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [high]}
      - {scopeName: NotBestEffort, operator: Exists}
status:
  hard: {pods: "10", requests.cpu: "1", limits.cpu: "2"}
  used: {pods: "1"}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: plain}
spec: {hard: {secrets: "1", requests.storage: 1Gi, cpu: "3", limits.cpu: "2"}}
