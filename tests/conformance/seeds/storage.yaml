apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: $NS-class}
provisioner: example.com/disks
parameters: {speed: fast}
reclaimPolicy: Retain
mountOptions: [ro]
allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [east]}]}]
---
apiVersion: [storage.k8s.io/v1, storage.k8s.io/v1beta1, storage.k8s.io/v1alpha1]
kind: VolumeAttributesClass
metadata: {name: $NS-class}
driverName: disks.example.com
parameters: {speed: fast}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: $NS.example.com}
spec:
  volumeLifecycleModes: [Ephemeral]
  tokenRequests: [{audience: vault, expirationSeconds: 600}]
  nodeAllocatableUpdatePeriodSeconds: 10
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: $NS-node}
spec:
  drivers: [{name: disks.example.com, nodeID: a, topologyKeys: [zone], allocatable: {count: 4}}]
---
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
metadata: {name: east}
storageClassName: fast
nodeTopology: {matchLabels: {zone: east}}
capacity: 1Ti
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: $NS-named}
spec: {attacher: disks.example.com, nodeName: node-1, source: {persistentVolumeName: data}}
status:
  attached: true
  attachmentMetadata: {device: /dev/sdb}
  attachError: {message: busy, errorCode: 8}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: $NS-inline}
spec:
  attacher: disks.example.com
  nodeName: node-1
  source:
    inlineVolumeSpec:
      accessModes: [ReadWriteOnce]
      csi: {driver: disks.example.com, volumeHandle: a}
---
apiVersion: internal.apiserver.k8s.io/v1alpha1
kind: StorageVersion
metadata: {name: $NS.things}
spec: {}
status:
  commonEncodingVersion: example.com/v1
  storageVersions:
    - apiServerID: one
      encodingVersion: example.com/v1
      decodableVersions: [example.com/v1, v2]
      servedVersions: [v2]
  conditions: [{type: AllEncodingVersionsEqual, status: "True", reason: Same, message: same}]
---
apiVersion: storagemigration.k8s.io/v1alpha1
kind: StorageVersionMigration
metadata: {name: $NS-migration}
spec: {resource: {group: example.com, version: v1, resource: things}}
status:
  resourceVersion: "7"
  conditions: [{type: Running, status: "True", reason: Started, lastUpdateTime: 2020-01-02T03:04:05Z}]
