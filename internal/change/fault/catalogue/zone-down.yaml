apiVersion: kubedry/v1
kind: Fault
name: zone-down
area: node
summary: Every node of a zone is switched off.
find:
- {resources: [nodes], by: topology.kubernetes.io/zone, drill: app=web}
inject:
- powerOff: true
recoversWithin: 3m
mended:
- {test: ready}
symptom: A part of the cluster has gone silent all at once, and the workloads are short of pods.
hints:
- look: kubectl get nodes -L topology.kubernetes.io/zone
  if: the NotReady nodes are all of one zone
  then: They have failed together, for a cause that they share.
- look: kubedry lab ssh {{target}}
  if: there is no shell to be had
  then: "The machines are off: kubedry lab power."
cause: All the machines of one zone were off, which are {{target}}.
fix:
- kubedry lab power on {{target}}
