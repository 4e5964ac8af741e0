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
symptom: Everything that is running works, but a new pod in the application's namespace does not come up.
hints:
- look: kubectl -n {{target}} run probe --image={{image}} --dry-run=server
  if: it says failed calling webhook
  then: An admission webhook stops the pod before it is stored.
- look: kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations -o yaml
  if: a webhook calls a Service that does not exist, and has the failurePolicy Fail
  then: Bring the webhook's server back, or delete its configuration.
diagnosis:
- look: kubectl -n {{target}} run probe --image={{image}} --dry-run=server
  shows: failed calling webhook
- look: kubectl -n {{target}} get service image-policy
  shows: not found
cause: The ValidatingWebhookConfiguration image-policy called a Service that did not exist, with the failurePolicy Fail.
fix:
- kubectl delete validatingwebhookconfiguration image-policy
