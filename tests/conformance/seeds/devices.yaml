apiVersion: [resource.k8s.io/v1, resource.k8s.io/v1beta2, resource.k8s.io/v1beta1]
kind: DeviceClass
metadata: {name: $NS-class}
spec:
  selectors: [{cel: {expression: 'device.attributes["example.com"].fast'}}]
  config: [{opaque: {driver: gpu.example.com, parameters: {mode: shared}}}]
---
apiVersion: [resource.k8s.io/v1, resource.k8s.io/v1beta2]
kind: ResourceClaim
metadata: {name: allocated}
spec:
  devices:
    requests:
      - name: gpu
        exactly:
          deviceClassName: gpu
          count: 2
          tolerations: [{key: hot, value: very, effect: NoSchedule}]
          selectors:
            - cel: {expression: 'device.capacity["a.b"].memory.compareTo(quantity("1Gi")) > 0'}
      - {name: any, firstAvailable: [{name: all, deviceClassName: gpu, allocationMode: All}]}
    constraints: [{requests: [gpu, any/all], matchAttribute: example.com/bus}]
    config: [{requests: [gpu], opaque: {driver: gpu.example.com, parameters: {mode: shared}}}]
status:
  allocation:
    devices:
      results: [{request: gpu, driver: gpu.example.com, pool: a/b, device: zero}]
      config: [{source: FromClaim, opaque: {driver: gpu.example.com, parameters: {}}}]
    nodeSelector: {nodeSelectorTerms: [{matchExpressions: [{key: gpu, operator: Exists}]}]}
  reservedFor: [{resource: pods, name: web, uid: web-uid}]
  devices:
    - driver: gpu.example.com
      pool: a/b
      device: zero
      data: {heat: 1}
      networkData: {interfaceName: eth1, ips: [192.0.2.5/24], hardwareAddress: "02:00:00:00:00:01"}
---
apiVersion: resource.k8s.io/v1beta1
kind: ResourceClaim
metadata: {name: pending}
spec:
  devices:
    requests:
      - {name: gpu, deviceClassName: gpu}
      - {name: any, firstAvailable: [{name: one, deviceClassName: gpu}]}
---
apiVersion: [resource.k8s.io/v1, resource.k8s.io/v1beta2]
kind: ResourceClaimTemplate
metadata: {name: gpu}
spec:
  metadata: {labels: {a: b}}
  spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu}}]}}
---
apiVersion: resource.k8s.io/v1beta1
kind: ResourceClaimTemplate
metadata: {name: gpu}
spec:
  spec: {devices: {requests: [{name: gpu, deviceClassName: gpu}]}}
---
apiVersion: [resource.k8s.io/v1, resource.k8s.io/v1beta2]
kind: ResourceSlice
metadata: {name: $NS-slice}
spec:
  driver: gpu.example.com
  pool: {name: a/b, generation: 1, resourceSliceCount: 1}
  nodeName: node-1
  devices:
    - name: zero
      attributes: {example.com/model: {string: big}, firmware: {version: 1.2.3}}
      capacity: {memory: {value: 8Gi}}
---
apiVersion: resource.k8s.io/v1beta1
kind: ResourceSlice
metadata: {name: $NS-slice}
spec:
  driver: gpu.example.com
  pool: {name: a, generation: 1, resourceSliceCount: 1}
  nodeSelector: {nodeSelectorTerms: [{matchExpressions: [{key: gpu, operator: Exists}]}]}
  devices: [{name: zero, basic: {attributes: {fast: {bool: true}}}}]
---
apiVersion: resource.k8s.io/v1alpha3
kind: DeviceTaintRule
metadata: {name: $NS-rule}
spec:
  deviceSelector: {deviceClassName: gpu, driver: gpu.example.com, pool: a, device: zero}
  taint: {key: example.com/hot, value: very, effect: NoSchedule}
