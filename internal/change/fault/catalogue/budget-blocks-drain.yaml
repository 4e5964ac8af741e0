apiVersion: kubedry/v1
kind: Fault
name: budget-blocks-drain
area: workload
summary: A PodDisruptionBudget allows no eviction, and a node is cordoned for a drain.
find:
- {resources: [poddisruptionbudgets], drill: app=web}
- {as: node, resources: [nodes], hosting: target}
inject:
- patch: {spec: {minAvailable: 100%, maxUnavailable: null}}
- {object: node, patch: {spec: {unschedulable: true}}}
showsAfter: 5s
mended:
- {test: evictable}
symptom: "{{node}} is cordoned for maintenance, and its drain does not finish."
hints:
- look: kubectl drain {{node}} --ignore-daemonsets --dry-run=server --timeout=6s
  if: an eviction would violate a disruption budget
  then: The drain waits until the PodDisruptionBudget allows the eviction, which may be never.
- look: kubectl -n {{target.namespace}} get pdb
  if: ALLOWED DISRUPTIONS is 0 with every pod ready
  then: It can never allow an eviction. Loosen it, but keep it, or all replicas could be evicted at once.
diagnosis:
- look: kubectl get node {{node}}
  shows: SchedulingDisabled
- look: kubectl -n {{target.namespace}} get pdb {{target}}
  shows: 100%
cause: The PodDisruptionBudget {{target}} required 100% of its pods to be available, so it refused every eviction.
fix:
- |-
  kubectl -n {{target.namespace}} patch pdb {{target}} -p '{"spec":{"minAvailable":null,"maxUnavailable":1}}'
- kubectl uncordon {{node}}
