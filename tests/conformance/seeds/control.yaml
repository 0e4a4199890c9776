apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: leader}
spec: {holderIdentity: one, leaseDurationSeconds: 15, renewTime: 2020-01-02T03:04:05.000006Z}
---
apiVersion: [coordination.k8s.io/v1beta1, coordination.k8s.io/v1alpha2]
kind: LeaseCandidate
metadata: {name: one}
spec: {leaseName: leader, binaryVersion: 1.34.0, emulationVersion: 1.33.0, strategy: OldestEmulationVersion}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: $NS-class}
value: 100
preemptionPolicy: Never
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: $NS-class}
handler: sandbox
overhead: {podFixed: {cpu: 100m, hugepages-2Mi: 2Mi}}
scheduling:
  nodeSelector: {sandbox: "yes", beta.kubernetes.io/os: linux}
  tolerations: [{key: sandbox, operator: Equal, value: "yes", effect: NoExecute, tolerationSeconds: 5}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: every-metric}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 2
  maxReplicas: 5
  metrics:
    - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}
    - type: Object
      object:
        describedObject: {apiVersion: v1, kind: Service, name: web}
        metric: {name: hits, selector: {matchLabels: {a: b}}}
        target: {type: Value, value: "10"}
    - {type: Pods, pods: {metric: {name: hits}, target: {type: AverageValue, averageValue: 1k}}}
    - {type: External, external: {metric: {name: queue}, target: {type: Value, value: "30"}}}
    - type: ContainerResource
      containerResource: {name: memory, container: web, target: {type: AverageValue, averageValue: 1Gi}}
  behavior:
    scaleUp: {selectPolicy: Min, policies: [{type: Pods, value: 2, periodSeconds: 60}]}
    scaleDown: {stabilizationWindowSeconds: 60}
status:
  currentReplicas: 2
  desiredReplicas: 3
  currentMetrics:
    - {type: Resource, resource: {name: cpu, current: {averageUtilization: 70, averageValue: 1m}}}
  conditions: [{type: AbleToScale, status: "True"}]
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: cpu}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 5
  targetCPUUtilizationPercentage: 50
status: {currentReplicas: 2, desiredReplicas: 3, currentCPUUtilizationPercentage: 70}
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata:
  name: annotated
  annotations:
    autoscaling.alpha.kubernetes.io/metrics: >-
      [{"type":"External","external":{"metricName":"queue","targetAverageValue":"30"}}]
    autoscaling.alpha.kubernetes.io/behavior: >-
      {"ScaleUp":{"Policies":[{"Type":"Pods","Value":2,"PeriodSeconds":60}]}}
spec:
  scaleTargetRef: {apiVersion: v1, kind: ReplicationController, name: web}
  maxReplicas: 5
