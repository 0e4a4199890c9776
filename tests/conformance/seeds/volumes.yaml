apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: bound}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 2Gi}}
  volumeName: a
  storageClassName: fast
  volumeAttributesClassName: fast
status:
  phase: Bound
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  allocatedResources: {storage: 2Gi}
  allocatedResourceStatuses: {storage: NodeResizePending}
  currentVolumeAttributesClassName: fast
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: restored}
spec:
  accessModes: [ReadWriteOncePod]
  resources: {requests: {storage: 1Gi}}
  dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: a}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: populated}
spec:
  accessModes: [ReadOnlyMany]
  resources: {requests: {storage: 1Gi}}
  dataSourceRef: {apiGroup: example.com, kind: Backup, name: a}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS-csi}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  csi: {driver: csi.example.com, volumeHandle: a, nodeStageSecretRef: {name: a, namespace: a}}
  volumeAttributesClassName: fast
  storageClassName: fast
  claimRef: {name: a, namespace: a}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS-local}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /a}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS-hostpath}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  hostPath: {path: /a}
  persistentVolumeReclaimPolicy: Recycle
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS-gcepersistentdisk}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  gcePersistentDisk: {pdName: a}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS-awselasticblockstore}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  awsElasticBlockStore: {volumeID: a}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS-glusterfs}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  glusterfs: {endpoints: a, path: a}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS-nfs}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  nfs: {server: a, path: /a}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS-rbd}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  rbd: {monitors: [a], image: a}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS-iscsi}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  iscsi: {targetPortal: a, iqn: "iqn.2001-04.com.example:a", lun: 1, secretRef: {name: a, namespace: a}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS-cinder}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  cinder: {volumeID: a, secretRef: {name: a, namespace: a}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS-cephfs}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  cephfs: {monitors: [a]}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS-fc}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  fc: {wwids: [a]}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS-flocker}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  flocker: {datasetUUID: a}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS-flexvolume}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  flexVolume: {driver: a}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS-azurefile}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  azureFile: {secretName: a, shareName: a}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS-vspherevolume}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  vsphereVolume: {volumePath: a}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS-quobyte}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  quobyte: {registry: "a:1", volume: a}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS-azuredisk}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  azureDisk: {diskName: a, diskURI: /subscriptions/a, kind: Managed}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS-photonpersistentdisk}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  photonPersistentDisk: {pdID: a}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS-portworxvolume}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  portworxVolume: {volumeID: a}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS-scaleio}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  scaleIO: {gateway: a, system: a, volumeName: a, secretRef: {name: a, namespace: a}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS-storageos}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  storageos: {volumeName: a, secretRef: {name: a, namespace: a}}
