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
symptom: A node is NotReady, and the workloads are short of pods.
hints:
- look: kubectl describe node {{target}}
  if: its conditions are Unknown
  then: Its kubelet has stopped reporting. The API cannot tell why.
- look: kubedry lab ssh {{target}}
  if: there is no shell to be had
  then: "It is the machine, not the kubelet: kubedry lab power."
cause: The machine of {{target}} was off. Its pods were to be replaced only when their toleration of that ran out, after five minutes.
fix:
- kubedry lab power on {{target}}
