# Objects that use features which are usually off. Only a run with --gates has them.
apiVersion: v1
kind: Pod
metadata: {name: featured}
spec:
  os: {name: linux}
  restartPolicy: Never
  hostnameOverride: other.example.com
  serviceAccountName: default
  volumes:
    - {name: scratch, emptyDir: {}}
    - {name: model, image: {reference: "example.test/model:1"}}
    - name: trust
      projected:
        sources:
          - clusterTrustBundle: {signerName: example.com/ca, labelSelector: {matchLabels: {a: b}}, path: ca.pem}
    - name: named
      projected: {sources: [{clusterTrustBundle: {name: "example.com:ca:one", path: ca.pem}}]}
    - name: identity
      projected:
        sources:
          - podCertificate: {signerName: example.com/ca, keyType: ED25519, keyPath: key.pem, certificateChainPath: chain.pem, maxExpirationSeconds: 7200}
  initContainers:
    - name: setup
      image: setup
      restartPolicy: Never
      restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [42]}}]
  containers:
    - name: main
      image: app
      restartPolicy: OnFailure
      restartPolicyRules: [{action: Restart, exitCodes: {operator: NotIn, values: [0]}}]
      lifecycle: {stopSignal: SIGUSR1}
      resources: {limits: {example.com/gpu: "1"}}
      env: [{name: A, valueFrom: {fileKeyRef: {volumeName: scratch, path: env, key: A}}}]
      volumeMounts: [{name: model, mountPath: /model}]
status:
  containerStatuses:
    - name: main
      allocatedResourcesStatus: [{name: example.com/gpu, resources: [{resourceID: zero, health: Healthy}]}]
  extendedResourceClaimStatus:
    resourceClaimName: featured-gpu
    requestMappings: [{containerName: main, resourceName: example.com/gpu, requestName: one}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: $NS-parts}
spec:
  driver: gpu.example.com
  pool: {name: a, generation: 1, resourceSliceCount: 1}
  perDeviceNodeSelection: true
  sharedCounters: [{name: card, counters: {memory: {value: 8Gi}}}]
  devices:
    - name: zero
      nodeName: node-1
      consumesCounters: [{counterSet: card, counters: {memory: {value: 4Gi}}}]
      taints: [{key: example.com/hot, value: very, effect: NoSchedule, timeAdded: "2020-01-02T03:04:05Z"}]
      allowMultipleAllocations: true
      capacity:
        memory: {value: 8Gi, requestPolicy: {default: 2Gi, validRange: {min: 1Gi, max: 4Gi, step: 1Gi}}}
        slots: {value: "8", requestPolicy: {default: "1", validValues: ["1", "2"]}}
    - name: one
      nodeSelector: {nodeSelectorTerms: [{matchExpressions: [{key: gpu, operator: Exists}]}]}
      bindsToNode: true
      bindingConditions: [Attached]
      bindingFailureConditions: [Lost]
    - {name: two, allNodes: true}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: shared}
spec:
  devices:
    requests:
      - name: gpu
        exactly:
          deviceClassName: gpu
          capacity: {requests: {memory: 1Gi}}
          tolerations: [{key: hot, value: very, effect: NoSchedule}]
    constraints: [{requests: [gpu], distinctAttribute: example.com/bus}]
status:
  allocation:
    devices:
      results:
        - request: gpu
          driver: gpu.example.com
          pool: a
          device: zero
          shareID: 00000000-0000-4000-8000-000000000001
          consumedCapacity: {memory: 1Gi}
          tolerations: [{key: hot, operator: Equal, value: very, effect: NoSchedule}]
          bindingConditions: [Attached]
          bindingFailureConditions: [Lost]
