apiVersion: kubedry/v1
kind: Fault
name: dns-config
area: network
summary: A workload's dnsConfig names a server that does not exist.
find:
- {resources: [deployments, statefulsets, daemonsets], drill: app=checkout}
inject:
- patch: {spec: {template: {spec: {dnsPolicy: None, dnsConfig: {nameservers: [198.51.100.53]}}}}}
showsAfter: 2m
mended:
- {test: exec, run: nslookup kubernetes.default.svc.cluster.local}
symptom: Some of the application's requests fail.
hints:
- look: kubectl -n {{target.namespace}} get pods -o wide
  if: only the newest pods fail, wherever they are
  then: Cluster DNS works. The fault came with their pod template.
- look: kubectl -n {{target.namespace}} exec POD -- cat /etc/resolv.conf
  if: its nameserver is not the cluster's
  then: That file comes from the pod's dnsPolicy and dnsConfig.
diagnosis:
- look: kubectl -n kubedry-drill get pods -l app=checkout
  shows: 0/1
- look: kubectl -n {{target.namespace}} get {{target.kind}}/{{target}} -o jsonpath={..dnsConfig}
  shows: "198.51.100.53"
cause: The template of {{target}} had the dnsPolicy None, and a nameserver that does not exist.
fix:
- kubectl -n {{target.namespace}} rollout undo {{target.kind}}/{{target}}
