apiVersion: kubedry/v1
kind: Fault
name: node-down
area: node
summary: A node is switched off.
find:
- {resources: [nodes], drill: app=web}
inject:
- powerOff: true
recoversWithin: 3m
mended:
- {test: ready}
symptom: Not every node is Ready.
hints:
- look: kubectl describe node {{target}}
  if: its conditions are Unknown
  then: Its kubelet has stopped reporting. The API cannot tell why.
- look: kubedry lab ssh {{target}}
  if: you cannot get a shell
  then: The whole machine is off. Switch it on with kubedry lab power.
diagnosis:
- look: kubectl get nodes
  shows: NotReady
- look: kubedry lab ssh {{target}} -- true
  shows: switched off
cause: >-
  The machine of {{target}} was off. Pods tolerate an unreachable node for five minutes, and are replaced only
  after that.
fix:
- kubedry lab power on {{target}}
