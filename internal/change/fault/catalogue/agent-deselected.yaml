apiVersion: kubedry/v1
kind: Fault
name: agent-deselected
area: network
summary: The network agent's nodeSelector matches no node, and no error shows it.
find:
- {resources: [daemonsets], agent: true, all: true}
inject:
- patch: {spec: {template: {spec: {nodeSelector: {example.com/network: v2}}}}}
showsAfter: 3m
mended:
- {test: ready}
- {test: exec, object: cluster, run: nslookup kubernetes.default.svc.cluster.local}
symptom: Some of the application's requests fail.
hints:
- look: kubectl get pods -A -o wide
  if: the failing pods are on every node
  then: No single node is at fault. Look at what all nodes share.
- look: kubectl get daemonsets -A
  if: a DaemonSet has DESIRED 0
  then: A DaemonSet has no replicas to scale. It runs on the nodes that its nodeSelector matches.
- look: kubectl -n {{target.namespace}} get daemonset {{target}} -o wide
  if: NODE SELECTOR has a label that no node has
  then: Remove that label from the nodeSelector, and keep the others.
diagnosis:
- look: kubectl -n kubedry-drill get pods -l app=checkout
  shows: 0/1
- look: kubectl get daemonsets -A
  shows: example.com/network=v2
cause: >-
  The nodeSelector of the network agent, {{target}}, matched no node, so its pods were deleted.
  The nodes kept their CNI configuration, so they stayed Ready. But the routes between them expired.
fix:
- |-
  kubectl -n {{target.namespace}} patch daemonset {{target}} -p '{"spec":{"template":{"spec":{"nodeSelector":{"example.com/network":null}}}}}'
