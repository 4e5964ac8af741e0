apiVersion: kubedry/v1
kind: Fault
name: paused
area: workload
summary: A Deployment is paused, and then given a new template.
find:
- {resources: [deployments], drill: app=web}
inject:
- patch: {spec: {paused: true, template: {metadata: {labels: {release: "2"}}}}}
mended:
- {test: ready}
symptom: A release of {{target}} never arrives, and nothing fails.
hints:
- look: kubectl -n {{target.namespace}} describe deployment {{target}}
  if: Progressing is Unknown
  then: The Deployment is paused, so its controller does not roll it out.
cause: The rollout of {{target}} was paused.
fix:
- kubectl -n {{target.namespace}} rollout resume deployment/{{target}}
