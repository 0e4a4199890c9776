apiVersion: v1
kind: ReplicationController
metadata: {name: web}
spec:
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: main, image: "app:1"}]}
status: {replicas: 3, fullyLabeledReplicas: 3, readyReplicas: 2, availableReplicas: 1}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: web}
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: main, image: "app:1"}]}
status: {replicas: 3, fullyLabeledReplicas: 3, readyReplicas: 2, availableReplicas: 1}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: a}}
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 50%}}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: main, image: "app:1"}]}
status: {replicas: 3, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 1, collisionCount: 1}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: web}
spec:
  selector: {matchLabels: {app: a}}
  serviceName: web
  updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: main, image: "app:1"}]}
status: {replicas: 3, readyReplicas: 2, availableReplicas: 1, collisionCount: 1}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: web}
spec:
  selector: {matchLabels: {app: a}}
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: main, image: "app:1"}]}
status: {currentNumberScheduled: 2, desiredNumberScheduled: 3, numberMisscheduled: 0, numberReady: 1}
---
apiVersion: apps/v1
kind: ControllerRevision
metadata: {name: web}
data: {spec: {a: 1}}
revision: 1
---
apiVersion: batch/v1
kind: Job
metadata: {name: indexed}
spec:
  completionMode: Indexed
  completions: 5
  parallelism: 2
  backoffLimitPerIndex: 1
  maxFailedIndexes: 2
  successPolicy: {rules: [{succeededIndexes: "0,2-3", succeededCount: 2}]}
  podFailurePolicy:
    rules:
      - {action: FailIndex, onExitCodes: {containerName: main, operator: In, values: [1, 2]}}
      - {action: Ignore, onPodConditions: [{type: DisruptionTarget}]}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: main, image: "app:1"}], restartPolicy: Never}
status: {startTime: 2020-01-02T03:04:05Z, active: 2, ready: 1, succeeded: 1, failed: 1, completedIndexes: "0", failedIndexes: "1", uncountedTerminatedPods: {succeeded: [a], failed: [b]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: suspended}
spec:
  suspend: true
  manualSelector: true
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: main, image: "app:1"}], restartPolicy: Never}
---
apiVersion: batch/v1
kind: Job
metadata: {name: complete}
spec:
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: main, image: "app:1"}], restartPolicy: Never}
status:
  startTime: 2020-01-02T03:04:05Z
  completionTime: 2020-01-02T03:09:15Z
  succeeded: 1
  conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: "*/5 1-3 * jan,feb mon"
  timeZone: Europe/Oslo
  jobTemplate:
    spec:
      template:
        spec: {containers: [{name: main, image: "app:1"}], restartPolicy: Never}
status: {active: [{name: a}], lastScheduleTime: 2020-01-02T03:04:05Z}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec:
  selector: {matchLabels: {app: a}}
  minAvailable: 50%
status:
  disruptionsAllowed: 1
  currentHealthy: 2
  desiredHealthy: 1
  expectedPods: 2
  conditions: [{type: DisruptionAllowed, status: "True", reason: SufficientPods, message: "", lastTransitionTime: 2020-01-02T03:04:05Z}]
