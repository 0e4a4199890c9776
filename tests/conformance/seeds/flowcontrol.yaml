apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: $NS}
spec:
  priorityLevelConfiguration: {name: no-such-level}
  matchingPrecedence: 9999
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - {kind: User, user: {name: nobody}}
        - {kind: Group, group: {name: nobody}}
        - {kind: ServiceAccount, serviceAccount: {namespace: nowhere, name: nobody}}
      resourceRules:
        - {verbs: [get, list], apiGroups: [apps], resources: [deployments], namespaces: [nowhere]}
      nonResourceRules:
        - {verbs: [get], nonResourceURLs: [/nowhere/*]}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: $NS}
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: 1
    lendablePercent: 10
    borrowingLimitPercent: 20
    limitResponse:
      type: Queue
      queuing: {queues: 16, handSize: 4, queueLengthLimit: 10}
