# Everything that makes an API server call out.
apiVersion: v1
kind: Service
metadata: {name: dead}
spec:
  selector: {app: dead}
  ports: [{port: 443, targetPort: http}]
---
apiVersion: v1
kind: Service
metadata: {name: live}
spec:
  selector: {app: live}
  ports: [{port: 443, targetPort: http}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: live}
spec:
  replicas: 1
  selector: {matchLabels: {app: live}}
  template:
    metadata: {labels: {app: live}}
    spec:
      containers:
      - name: app
        image: acme/live:1
        ports: [{name: http, containerPort: 8080}]
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.dead.acme.test}
spec: {group: dead.acme.test, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: default, name: dead}}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.live.acme.test}
spec: {group: live.acme.test, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: default, name: live}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gizmos.acme.test}
spec:
  group: acme.test
  scope: Cluster
  names: {plural: gizmos, kind: Gizmo}
  conversion:
    strategy: Webhook
    webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: default, name: live}}}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: dead}
webhooks:
- name: dead.acme.test
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig: {service: {namespace: default, name: dead}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: outside}
webhooks:
- name: outside.acme.test
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig: {url: "https://policy.invalid/check"}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
