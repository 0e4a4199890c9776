apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: seed}
rules:
- {verbs: [get], apiGroups: [example.com], resources: [widgets], resourceNames: [one]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: seed}
rules:
- {verbs: [get], apiGroups: [example.com], resources: [widgets]}
- {verbs: [get], nonResourceURLs: [/widgets]}
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {example.com/gathered: "true"}
    matchExpressions: [{key: tier, operator: In, values: [none]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: seed}
roleRef: {kind: Role, name: absent}
subjects:
- {kind: ServiceAccount, name: nobody}
- {kind: User, name: nobody}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: seed}
roleRef: {kind: ClusterRole, name: absent}
subjects:
- {kind: ServiceAccount, name: nobody, namespace: $NS}
- {kind: Group, name: nobody}
