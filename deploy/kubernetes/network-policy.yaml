# Clients and Prometheus get in from namespaces with the label lockstep-access=true.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: lockstep-coordinator
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: lockstep, app.kubernetes.io/component: coordinator}
  policyTypes: [Ingress, Egress]  # The coordinator calls nobody.
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: lockstep, app.kubernetes.io/component: worker}
      ports: [{port: 7070}]
    - from:
        - namespaceSelector:
            matchLabels: {lockstep-access: "true"}
      ports: [{port: 7070}, {port: 7071}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: lockstep-worker
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: lockstep, app.kubernetes.io/component: worker}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: lockstep, app.kubernetes.io/component: worker}
      ports: [{port: 7072}]
    - from:
        - namespaceSelector:
            matchLabels: {lockstep-access: "true"}
      ports: [{port: 7073}]
  # Workers that read from S3 need one more rule, for the store.
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: lockstep}
      ports: [{port: 7070}, {port: 7072}]
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
