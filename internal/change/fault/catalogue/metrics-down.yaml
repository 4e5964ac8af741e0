apiVersion: kubedry/v1
kind: Fault
name: metrics-down
area: control-plane
summary: metrics-server has no pod.
find:
- {as: api, resources: [apiservices], name: v1beta1.metrics.k8s.io}
- {resources: [deployments], namespace: "{{api.spec.service.namespace}}", name: "{{api.spec.service.name}}"}
inject:
- patch: {spec: {replicas: 0}}
showsAfter: 2m
mended:
- {test: answers, path: /apis/metrics.k8s.io/v1beta1/nodes}
symptom: The application's HorizontalPodAutoscaler shows <unknown>.
hints:
- look: kubectl get apiservices
  if: "{{api}} is not Available"
  then: That API is served by a pod, not by the API server.
- look: kubectl -n {{target.namespace}} get deployment {{target}}
  if: it is 0/0
  then: It has not failed. It was scaled to zero.
diagnosis:
- look: kubectl -n kubedry-drill get hpa
  shows: <unknown>
- look: kubectl get apiservice {{api}}
  shows: MissingEndpoints
- look: kubectl -n {{target.namespace}} get deployment {{target}}
  shows: 0/0
cause: "{{target}} had been scaled to zero, so the metrics API had no endpoint."
fix:
- kubectl -n {{target.namespace}} scale deployment {{target}} --replicas={{target.spec.replicas}}
