apiVersion: kubedry/v1
kind: Fault
name: deny-all
area: network
summary: A NetworkPolicy denies all traffic in a namespace.
find:
- {resources: [namespaces], drill: app=shop}
inject:
- create:
    apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: {name: baseline, namespace: "{{target}}"}
    spec: {podSelector: {}, policyTypes: [Ingress, Egress]}
showsAfter: 2m
mended:
- {test: exec, run: nslookup kubernetes.default.svc.cluster.local}
symptom: Some of the application's requests fail.
hints:
- look: kubectl run probe --rm -i --restart=Never --image={{image}} -n default -- nslookup kubernetes.default.svc.cluster.local
  if: that works
  then: The network and DNS work. The fault is limited to one namespace.
- look: kubectl -n {{target}} describe networkpolicies
  if: a policy selects every pod and has no rule
  then: All traffic that no policy allows is denied, including DNS on port 53.
diagnosis:
- look: kubectl -n kubedry-drill get pods -l app=checkout
  shows: 0/1
- look: kubectl -n {{target}} describe networkpolicies
  shows: Selected pods are isolated
cause: The NetworkPolicy baseline selected every pod of {{target}} for ingress and egress, and no policy allowed anything.
fix:
- kubectl -n {{target}} delete networkpolicy baseline
