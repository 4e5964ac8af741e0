apiVersion: v1
kind: Service
metadata: {name: cache-operator, namespace: cache-system}
spec:
  selector: {app: cache-operator}
  ports: [{port: 443, targetPort: webhooks}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: cache-operator}
webhooks:
- name: default.test.kubedry.dev
  admissionReviewVersions: [v1]
  failurePolicy: Fail
  sideEffects: None
  rules: [{apiGroups: [test.kubedry.dev], apiVersions: [v1], resources: [caches], operations: [CREATE, UPDATE]}]
  clientConfig:
    caBundle: ${CA_BUNDLE}
    service: {namespace: cache-system, name: cache-operator, path: /mutate-test-kubedry-dev-v1-cache}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: cache-operator}
webhooks:
- name: validate.test.kubedry.dev
  admissionReviewVersions: [v1]
  failurePolicy: Fail
  sideEffects: None
  rules: [{apiGroups: [test.kubedry.dev], apiVersions: [v1], resources: [caches], operations: [CREATE, UPDATE]}]
  clientConfig:
    caBundle: ${CA_BUNDLE}
    service: {namespace: cache-system, name: cache-operator, path: /validate-test-kubedry-dev-v1-cache}
