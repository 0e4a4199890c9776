# These match a resource that does not exist, so nothing is ever called or evaluated.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: seed}
webhooks:
  - name: a.seed.example.com
    clientConfig: {url: "https://127.0.0.1:1/mutate"}
    rules: [{operations: [CREATE], apiGroups: [none.example.com], apiVersions: [v1], resources: [nothings]}]
    sideEffects: None
    admissionReviewVersions: [v1]
    reinvocationPolicy: IfNeeded
    matchConditions: [{name: never, expression: "false"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: seed}
webhooks:
  - name: a.seed.example.com
    clientConfig: {service: {namespace: none, name: none, path: /validate}}
    rules: [{operations: [CREATE], apiGroups: [none.example.com], apiVersions: [v1], resources: [nothings, nothings/status]}]
    sideEffects: NoneOnDryRun
    admissionReviewVersions: [v1, v1beta1]
    objectSelector: {matchLabels: {never: matched}}
    matchConditions: [{name: never, expression: "false"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: seed}
spec:
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints:
    resourceRules: [{operations: [CREATE], apiGroups: [none.example.com], apiVersions: [v1], resources: [nothings], resourceNames: [a]}]
  matchConditions: [{name: never, expression: "false"}]
  variables: [{name: size, expression: object.spec.size}]
  validations: [{expression: variables.size > 1, message: too small, messageExpression: "'small'", reason: Invalid}]
  auditAnnotations: [{key: size, valueExpression: string(variables.size)}]
status:
  observedGeneration: 1
  typeChecking: {expressionWarnings: [{fieldRef: "spec.validations[0].expression", warning: odd}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: seed}
spec:
  policyName: none
  paramRef: {name: limits, namespace: none, parameterNotFoundAction: Allow}
  matchResources:
    resourceRules: [{operations: [CREATE], apiGroups: [none.example.com], apiVersions: [v1], resources: [nothings]}]
  validationActions: [Deny, Audit]
---
apiVersion: [admissionregistration.k8s.io/v1beta1, admissionregistration.k8s.io/v1alpha1]
kind: MutatingAdmissionPolicy
metadata: {name: seed}
spec:
  matchConstraints:
    resourceRules: [{operations: [CREATE], apiGroups: [none.example.com], apiVersions: [v1], resources: [nothings]}]
  reinvocationPolicy: Never
  mutations:
    - {patchType: JSONPatch, jsonPatch: {expression: "[JSONPatch{op: 'remove', path: '/spec'}]"}}
    - {patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{}"}}
---
apiVersion: [admissionregistration.k8s.io/v1beta1, admissionregistration.k8s.io/v1alpha1]
kind: MutatingAdmissionPolicyBinding
metadata: {name: seed}
spec:
  policyName: none
  paramRef: {selector: {matchLabels: {a: b}}, parameterNotFoundAction: Allow}
