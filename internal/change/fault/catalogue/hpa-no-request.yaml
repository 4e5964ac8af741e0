apiVersion: kubedry/v1
kind: Fault
name: hpa-no-request
area: workload
summary: An autoscaled workload loses its resource requests.
find:
- {resources: [deployments, statefulsets, daemonsets], drill: app=web}
inject:
- patch: {spec: {template: {spec: {containers: [{name: "{{target.spec.template.spec.containers[0].name}}", resources: null}]}}}}
showsAfter: 2m30s
recoversWithin: 3m
mended:
- {test: scales}
- {test: scalesUp}
symptom: The application's HorizontalPodAutoscaler shows <unknown>.
hints:
- look: kubectl -n {{target.namespace}} top pods
  if: it shows numbers
  then: The metrics are there. The autoscaler cannot use them.
- look: kubectl -n {{target.namespace}} describe hpa
  if: it says missing request for cpu
  then: Utilisation is usage divided by the request, so the container needs a CPU request.
diagnosis:
- look: kubectl -n {{target.namespace}} get hpa
  shows: <unknown>
- look: kubectl -n {{target.namespace}} describe hpa
  shows: missing request for cpu
cause: The container of {{target}} had no CPU request, so there was nothing to divide its usage by.
fix:
- kubectl -n {{target.namespace}} set resources {{target.kind}}/{{target}} --requests=cpu=100m
