apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: leases}
webhooks:
- name: leases.acme.test
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: default, name: absent}}
  rules: [{apiGroups: [coordination.k8s.io], apiVersions: ["*"], operations: ["*"], resources: [leases]}]
