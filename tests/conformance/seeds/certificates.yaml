apiVersion: certificates.k8s.io/v1
kind: CertificateSigningRequest
metadata: {name: $NS-issued}
spec:
  request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlHT01FSUNBUUF3RHpFTk1Bc0dBMVVFQXd3RWMyVmxaREFxTUFVR0F5dGxjQU1oQUREaDIzSWpwT0tjczRmVQpOM1Z0bGlMMUJRelZPMzJ2SzZtbGdvM0ZXcG85b0FBd0JRWURLMlZ3QTBFQUl4UG1VMjVQSGZqaC9LUkptbTJYCmU1SXRzS3FDTVF1blBITmU4MEo4YlN2NHFuSzVJRVBhNSs1VU9zV0t5VzJIK25aTWdWa1RWcSs2MXFBYmJEY1QKQ2c9PQotLS0tLUVORCBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0K
  signerName: example.com/signer
  expirationSeconds: 3600
  usages: [client auth, digital signature]
status:
  certificate: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSGZNSUdTb0FNQ0FRSUNBUUV3QlFZREsyVndNQTh4RFRBTEJnTlZCQU1NQkhObFpXUXdIaGNOTWpBd01UQXgKTURBd01EQXdXaGNOTWpBd01qQXhNREF3TURBd1dqQVBNUTB3Q3dZRFZRUUREQVJ6WldWa01Db3dCUVlESzJWdwpBeUVBTU9IYmNpT2s0cHl6aDlRM2RXMldJdlVGRE5VN2ZhOHJxYVdDamNWYW1qMmpFekFSTUE4R0ExVWRFd0VCCi93UUZNQU1CQWY4d0JRWURLMlZ3QTBFQWN5TUhXbDlLL1U2ektMRldnSE5yc0txMHl4VmtnakhzenJmYTFTSzIKM1JITFdORXp5RzJZYVRmQURXeERLWmVFckNOOElwdjJjR0YwUmpjUncvcEtCdz09Ci0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0K
  conditions:
    - {type: Approved, status: "True", reason: Trusted}
    - {type: Seen, status: Unknown}
---
apiVersion: certificates.k8s.io/v1
kind: CertificateSigningRequest
metadata: {name: $NS-pending}
spec:
  request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlHT01FSUNBUUF3RHpFTk1Bc0dBMVVFQXd3RWMyVmxaREFxTUFVR0F5dGxjQU1oQUREaDIzSWpwT0tjczRmVQpOM1Z0bGlMMUJRelZPMzJ2SzZtbGdvM0ZXcG85b0FBd0JRWURLMlZ3QTBFQUl4UG1VMjVQSGZqaC9LUkptbTJYCmU1SXRzS3FDTVF1blBITmU4MEo4YlN2NHFuSzVJRVBhNSs1VU9zV0t5VzJIK25aTWdWa1RWcSs2MXFBYmJEY1QKQ2c9PQotLS0tLUVORCBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0K
  signerName: kubernetes.io/kube-apiserver-client
  usages: [client auth]
status:
  conditions: [{type: Seen, status: "True"}]
---
apiVersion: [certificates.k8s.io/v1beta1, certificates.k8s.io/v1alpha1]
kind: ClusterTrustBundle
metadata: {name: "example.com:signer:$NS"}
spec:
  signerName: example.com/signer
  trustBundle: |
    -----BEGIN CERTIFICATE-----
    MIHfMIGSoAMCAQICAQEwBQYDK2VwMA8xDTALBgNVBAMMBHNlZWQwHhcNMjAwMTAx
    MDAwMDAwWhcNMjAwMjAxMDAwMDAwWjAPMQ0wCwYDVQQDDARzZWVkMCowBQYDK2Vw
    AyEAMOHbciOk4pyzh9Q3dW2WIvUFDNU7fa8rqaWCjcVamj2jEzARMA8GA1UdEwEB
    /wQFMAMBAf8wBQYDK2VwA0EAcyMHWl9K/U6zKLFWgHNrsKq0yxVkgjHszrfa1SK2
    3RHLWNEzyG2YaTfADWxDKZeErCN8Ipv2cGF0RjcRw/pKBw==
    -----END CERTIFICATE-----
---
apiVersion: certificates.k8s.io/v1alpha1
kind: PodCertificateRequest
metadata: {name: denied}
spec:
  signerName: example.com/signer
  podName: web
  podUID: pod-uid
  serviceAccountName: robot
  serviceAccountUID: robot-uid
  nodeName: node-1
  nodeUID: node-uid
  pkixPublicKey: MCowBQYDK2VwAyEAMOHbciOk4pyzh9Q3dW2WIvUFDNU7fa8rqaWCjcVamj0=
  proofOfPossession: 7nFnQIuNJ75ejVlthf+yuTx2YShm+L4IjM7PR1tSS/pNpeQWQPV9q20XTDHA/RhaLqEHqYJ2e+GU0hhdqe1mBg==
status:
  conditions:
    - {type: Denied, status: "True", reason: Unknown, message: "", lastTransitionTime: 2020-01-02T03:04:05Z}
