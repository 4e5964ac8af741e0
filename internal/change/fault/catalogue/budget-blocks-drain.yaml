apiVersion: kubedry/v1
kind: Fault
name: budget-blocks-drain
area: workload
summary: A disruption budget allows no eviction, and a node is cordoned for a drain.
find:
- {resources: [poddisruptionbudgets], drill: app=web}
- {as: node, resources: [nodes], hosting: target}
inject:
- patch: {spec: {minAvailable: 100%, maxUnavailable: null}}
- {object: node, patch: {spec: {unschedulable: true}}}
showsAfter: 5s
mended:
- {test: evictable}
symptom: "{{node}} is cordoned for maintenance, and its drain never finishes."
hints:
- look: kubectl drain {{node}} --ignore-daemonsets --dry-run=server --timeout=6s
  if: an eviction would violate a disruption budget
  then: The drain waits for the budget, for ever if need be.
- look: kubectl -n {{target.namespace}} get pdb
  if: ALLOWED DISRUPTIONS is 0 with every pod ready
  then: It can never allow one. Loosen it, since without it all replicas could go at once.
cause: The budget {{target}} wanted 100% of its pods available, which no eviction can leave.
fix:
- |-
  kubectl -n {{target.namespace}} patch pdb {{target}} -p '{"spec":{"minAvailable":null,"maxUnavailable":1}}'
- kubectl uncordon {{node}}
