apiVersion: v1
kind: PodTemplate
metadata: {name: containers}
template:
  metadata: {labels: {app: a}, annotations: {note: a}}
  spec:
    restartPolicy: OnFailure
    serviceAccountName: default
    resourceClaims: [{name: gpu, resourceClaimName: gpu}, {name: nic, resourceClaimTemplateName: nic}]
    volumes: [{name: scratch, emptyDir: {sizeLimit: 1Gi}}, {name: disk, persistentVolumeClaim: {claimName: disk}}]
    containers:
      - name: main
        image: example.test/app:1
        ports: [{name: http, containerPort: 80, hostPort: 8080, hostIP: 127.0.0.1}]
        env:
          - {name: A, value: a}
          - {name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          - {name: C, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}
          - {name: D, valueFrom: {configMapKeyRef: {name: settings, key: d}}}
          - {name: E, valueFrom: {secretKeyRef: {name: keys, key: e}}}
        envFrom: [{prefix: X_, configMapRef: {name: settings}}, {secretRef: {name: keys}}]
        resources:
          limits: {cpu: "1", memory: 1Gi, hugepages-2Mi: 4Mi, example.com/gpu: "1"}
          requests: {cpu: 500m, memory: 1Gi}
          claims: [{name: gpu, request: one}]
        resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]
        volumeMounts: [{name: scratch, mountPath: /scratch, subPath: a, readOnly: true}]
        volumeDevices: [{name: disk, devicePath: /dev/disk}]
        livenessProbe: {httpGet: {port: http, httpHeaders: [{name: X-Probe, value: a}]}}
        readinessProbe: {tcpSocket: {port: 80}}
        startupProbe: {grpc: {port: 90}}
        lifecycle: {postStart: {exec: {command: [start]}}, preStop: {sleep: {seconds: 5}}}
        securityContext:
          runAsUser: 1
          allowPrivilegeEscalation: false
          capabilities: {add: [NET_ADMIN]}
          seccompProfile: {type: Localhost, localhostProfile: a.json}
          appArmorProfile: {type: Localhost, localhostProfile: a}
    initContainers:
      - {name: setup, image: setup}
      - {name: sidecar, image: "sidecar:latest", restartPolicy: Always, readinessProbe: {exec: {command: [ready]}}}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: placement}
template:
  metadata: {labels: {app: a, tier: b}}
  spec:
    containers: [{name: main, image: app}]
    nodeSelector: {disk: ssd}
    schedulingGates: [{name: example.com/gate}]
    tolerations: [{key: a, operator: Equal, value: b, effect: NoExecute, tolerationSeconds: 5}]
    topologySpreadConstraints:
      - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: a}}, matchLabelKeys: [tier]}
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
            - matchExpressions: [{key: zone, operator: In, values: [a]}]
              matchFields: [{key: metadata.name, operator: In, values: [node]}]
        preferredDuringSchedulingIgnoredDuringExecution:
          - {weight: 1, preference: {matchExpressions: [{key: cores, operator: Gt, values: ["4"]}]}}
      podAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: zone, namespaces: [a], matchLabelKeys: [tier], labelSelector: {matchExpressions: [{key: app, operator: In, values: [a]}]}}
      podAntiAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
          - {weight: 1, podAffinityTerm: {topologyKey: zone, mismatchLabelKeys: [app], labelSelector: {}}}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: host}
template:
  metadata:
    annotations:
      container.apparmor.security.beta.kubernetes.io/main: runtime/default
      seccomp.security.alpha.kubernetes.io/pod: runtime/default
      controller.kubernetes.io/pod-deletion-cost: "5"
  spec:
    containers: [{name: main, image: app, ports: [{containerPort: 80}], resources: {limits: {cpu: "1"}}}]
    resources: {limits: {cpu: "2", memory: 1Gi}, requests: {cpu: "1"}}
    hostNetwork: true
    hostPID: true
    hostIPC: true
    os: {name: linux}
    dnsPolicy: None
    dnsConfig: {nameservers: [127.0.0.1], searches: [example.test], options: [{name: ndots, value: "2"}]}
    hostAliases: [{ip: 127.0.0.1, hostnames: [a.example.test]}]
    imagePullSecrets: [{name: pull}]
    readinessGates: [{conditionType: example.com/ready}]
    securityContext: {seccompProfile: {type: RuntimeDefault}, sysctls: [{name: vm.swappiness, value: "1"}], supplementalGroups: [1]}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: windows}
template:
  spec:
    os: {name: windows}
    containers: [{name: main, image: app, securityContext: {windowsOptions: {runAsUserName: 'corp\user'}}}]
    securityContext: {windowsOptions: {gmsaCredentialSpecName: spec, hostProcess: false}}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: files}
template:
  spec:
    containers: [{name: main, image: app}]
    hostUsers: false
    volumes:
      - {name: a, secret: {secretName: a, items: [{key: a, path: a}]}}
      - {name: b, configMap: {name: a, items: [{key: a, path: a}]}}
      - name: c
        downwardAPI:
          items:
            - {path: a, fieldRef: {fieldPath: metadata.labels}}
            - {path: b, resourceFieldRef: {containerName: main, resource: limits.cpu}}
      - name: d
        projected:
          sources:
            - secret: {name: a, items: [{key: a, path: a}]}
            - configMap: {name: a, items: [{key: b, path: b}]}
            - downwardAPI: {items: [{path: c, fieldRef: {fieldPath: metadata.name}}]}
            - serviceAccountToken: {path: token}
      - {name: e, hostPath: {path: /data}}
      - {name: f, gitRepo: {repository: repo}}
      - {name: g, csi: {driver: csi.example.com, nodePublishSecretRef: {name: a}}}
      - {name: h, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: disks}
template:
  spec:
    containers: [{name: main, image: app}]
    volumes:
      - {name: a, gcePersistentDisk: {pdName: a}}
      - {name: b, awsElasticBlockStore: {volumeID: a}}
      - {name: c, nfs: {server: a, path: /a}}
      - {name: d, iscsi: {targetPortal: a, iqn: "iqn.2001-04.com.example:a", lun: 1, initiatorName: "iqn.2001-04.com.example:b"}}
      - {name: e, glusterfs: {endpoints: a, path: a}}
      - {name: f, rbd: {monitors: [a], image: a}}
      - {name: g, flexVolume: {driver: a, options: {a: b}}}
      - {name: h, cinder: {volumeID: a}}
      - {name: i, cephfs: {monitors: [a]}}
      - {name: j, flocker: {datasetName: a}}
      - {name: k, fc: {targetWWNs: [a], lun: 1}}
      - {name: l, azureFile: {secretName: a, shareName: a}}
      - {name: m, vsphereVolume: {volumePath: a}}
      - {name: "n", quobyte: {registry: "a:1", volume: a}}
      - {name: o, azureDisk: {diskName: a, diskURI: "https://example.test/a"}}
      - {name: p, photonPersistentDisk: {pdID: a}}
      - {name: q, portworxVolume: {volumeID: a}}
      - {name: r, scaleIO: {gateway: a, system: a, volumeName: a, secretRef: {name: a}}}
      - {name: s, storageos: {volumeName: a}}
---
apiVersion: v1
kind: Pod
metadata: {name: running, labels: {app: a}}
spec:
  nodeName: nowhere
  restartPolicy: Never
  automountServiceAccountToken: false
  activeDeadlineSeconds: 100
  containers:
    - {name: main, image: "app:1", resources: {limits: {cpu: "1", memory: 1Gi}, requests: {cpu: 500m}}}
status:
  phase: Running
  qosClass: Burstable
  hostIP: 127.0.0.1
  hostIPs: [{ip: 127.0.0.1}]
  podIP: 127.0.0.2
  podIPs: [{ip: 127.0.0.2}]
  conditions: [{type: Ready, status: "True"}]
  containerStatuses:
    - {name: main, ready: true, restartCount: 2, image: "app:1", imageID: a, resources: {}, state: {running: {}}, lastState: {terminated: {exitCode: 1, finishedAt: 2020-01-02T03:04:05Z}}}
