apiVersion: kubedry/v1
kind: Fault
name: webhook-down
area: control-plane
summary: An admission webhook that fails closed has no backend.
find:
- {resources: [namespaces], drill: app=shop}
inject:
- create:
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata: {name: image-policy}
    webhooks:
    - name: images.example.com
      admissionReviewVersions: [v1]
      sideEffects: None
      failurePolicy: Fail
      timeoutSeconds: 2
      clientConfig: {service: {namespace: "{{target}}", name: image-policy}}
      namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: "{{target}}"}}
      rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
mended:
- {test: starts}
symptom: All that runs is well, but no pod can be created in the namespace {{target}}.
hints:
- look: kubectl -n {{target}} run probe --image={{image}} --dry-run=server
  if: it says failed calling webhook
  then: Admission stops the pod before it is stored.
- look: kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations -o yaml
  if: one calls a Service that does not exist, with the failurePolicy Fail
  then: Bring its server back, or remove what is left of it.
cause: The ValidatingWebhookConfiguration image-policy had outlived its Service, and its failurePolicy was Fail.
fix:
- kubectl delete validatingwebhookconfiguration image-policy
