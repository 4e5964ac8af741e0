apiVersion: v1
kind: Service
metadata: {name: dead}
spec:
  selector: {app: dead}
  ports: [{port: 443, targetPort: http}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: nodes}
webhooks:
- name: nodes.acme.test
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  clientConfig: {service: {namespace: default, name: dead}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}]
