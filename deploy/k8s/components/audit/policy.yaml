# Who wrote what, and who read a Secret. No object's content is recorded.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: None
    resources:
      - {group: coordination.k8s.io, resources: [leases]}
      - {group: "", resources: [events]}
      - {group: events.k8s.io, resources: [events]}
  - level: Metadata
    verbs: [create, update, patch, delete, deletecollection]
  - level: Metadata
    resources:
      - {group: "", resources: [secrets, pods/exec, pods/attach, pods/portforward]}
