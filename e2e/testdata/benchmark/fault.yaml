apiVersion: kubedry/v1
kind: Fault
name: long-node-loss
area: node
summary: As node-down, but played for 15 minutes, though its outcome is certain sooner.
find:
- {resources: [nodes]}
inject:
- powerOff: true
showsAfter: 15m
mended:
- {test: ready}
symptom: A node is NotReady.
hints:
- {look: kubectl get nodes, if: one is NotReady, then: Its machine is off.}
cause: The machine of {{target}} was off.
fix:
- kubedry lab power on {{target}}
