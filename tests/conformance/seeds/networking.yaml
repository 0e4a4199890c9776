apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: four}
addressType: IPv4
endpoints:
  - addresses: [192.0.2.1]
    conditions: {ready: true}
    hostname: a
    nodeName: node-1
    zone: east
    hints: {forZones: [{name: east}], forNodes: [{name: node-1}]}
ports: [{name: http, port: 80, appProtocol: http}, {protocol: UDP}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: six}
addressType: IPv6
endpoints: [{addresses: ["2001:db8::1", "2001:db8::2", "2001:db8::3", "2001:db8::4"]}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: named}
addressType: FQDN
endpoints: [{addresses: [db.example.com]}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web, annotations: {kubernetes.io/ingress.class: public}}
spec:
  ingressClassName: public
  defaultBackend: {service: {name: web, port: {number: 80}}}
  tls: [{hosts: ["*.example.com"], secretName: tls}]
  rules:
    - host: www.example.com
      http:
        paths:
          - {path: /a, pathType: Prefix, backend: {service: {name: web, port: {name: http}}}}
          - pathType: ImplementationSpecific
            backend: {resource: {apiGroup: example.com, kind: Bucket, name: files}}
    - {host: "*.example.com"}
status:
  loadBalancer:
    ingress: [{ip: 192.0.2.8, hostname: lb.example.com, ports: [{port: 80, protocol: TCP}]}]
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: $NS-class}
spec:
  controller: example.com/ingress
  parameters: {apiGroup: example.com, kind: Settings, name: a, scope: Namespace, namespace: a}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: web}
spec:
  podSelector: {matchLabels: {app: web}, matchExpressions: [{key: tier, operator: In, values: [a]}]}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 80, endPort: 90}, {port: http, protocol: UDP}]
      from:
        - {ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}}
        - {podSelector: {}, namespaceSelector: {matchLabels: {team: a}}}
  egress: [{to: [{ipBlock: {cidr: "2001:db8::/32"}}]}]
---
apiVersion: [networking.k8s.io/v1, networking.k8s.io/v1beta1]
kind: IPAddress
metadata: {name: "2001:db8::77"}
spec: {parentRef: {group: example.com, resource: gateways, namespace: a, name: b}}
---
apiVersion: [networking.k8s.io/v1, networking.k8s.io/v1beta1]
kind: ServiceCIDR
metadata: {name: $NS-range}
spec: {cidrs: ["2001:db8:77::/112"]}
status:
  conditions:
    - {type: Ready, status: "False", reason: Seed, message: "", lastTransitionTime: 2020-01-02T03:04:05Z}
