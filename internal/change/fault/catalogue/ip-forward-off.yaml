apiVersion: kubedry/v1
kind: Fault
name: ip-forward-off
area: network
summary: A node stops forwarding packets.
find:
- {resources: [nodes], drill: app=checkout}
inject:
- shell:
    saves: [/proc/sys/net/ipv4/ip_forward]
    run: sysctl -w net.ipv4.ip_forward=0
showsAfter: 2m
mended:
- {test: exec, run: nslookup kubernetes.default.svc.cluster.local}
symptom: Some of the application's requests fail.
hints:
- look: kubectl get pods -A -o wide
  if: the failing pods share a node
  then: The fault is on that node, below Kubernetes.
- look: kubedry lab ssh {{target}} -- nslookup example.com
  if: the node itself gets an answer
  then: The node's own traffic works. The traffic that it forwards for pods does not.
- look: kubedry lab ssh {{target}} -- sysctl net.ipv4.ip_forward
  if: it is 0
  then: The kernel drops every packet that is not addressed to the node.
diagnosis:
- look: kubectl -n kubedry-drill get pods -l app=checkout -o wide
  shows: 0/1
- look: kubedry lab ssh {{target}} -- sysctl net.ipv4.ip_forward
  shows: net.ipv4.ip_forward = 0
cause: >-
  net.ipv4.ip_forward was 0 on {{target}}, so its pods could reach that node and nothing else.
  No API object shows this.
fix:
- kubedry lab ssh {{target}} -- sysctl -w net.ipv4.ip_forward=1
