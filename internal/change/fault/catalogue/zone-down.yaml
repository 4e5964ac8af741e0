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
symptom: Not every node is Ready.
hints:
- look: kubectl get nodes -L topology.kubernetes.io/zone
  if: the NotReady nodes are all in one zone
  then: They failed together, so look for a cause that they share.
- look: kubedry lab ssh {{target}}
  if: you cannot get a shell
  then: The machines are off. Switch them on with kubedry lab power.
diagnosis:
- look: kubectl get nodes -L topology.kubernetes.io/zone
  shows: NotReady
- look: kubedry lab ssh {{target}} -- true
  shows: switched off
cause: "All the machines of one zone were off: {{target}}."
fix:
- kubedry lab power on {{target}}
