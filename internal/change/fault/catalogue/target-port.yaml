apiVersion: kubedry/v1
kind: Fault
name: target-port
area: network
summary: A Service sends its traffic to a port on which its pods do not listen.
find:
- {resources: [services], drill: app=web}
inject:
- patch: [{op: replace, path: /spec/ports/0/targetPort, value: 8088}]
showsAfter: 1m
mended:
- {test: exec, object: cluster, run: "nc -z -w 2 {{target}}.{{target.namespace}}.svc {{target.spec.ports[0].port}}"}
symptom: Requests to {{target}} fail, though its pods are Running and Ready.
hints:
- look: kubectl -n {{target.namespace}} get endpointslices -l kubernetes.io/service-name={{target}}
  if: it has endpoints
  then: The selector is right, and the pods are ready. Look at the port.
- look: kubectl -n {{target.namespace}} describe service {{target}}
  if: no container has its TargetPort
  then: Each connection reaches a pod, which refuses it.
diagnosis:
- look: kubectl -n kubedry-drill exec deploy/web -- wget -T 2 -O- {{target}}
  shows: refused
- look: kubectl -n {{target.namespace}} get endpointslices -l kubernetes.io/service-name={{target}}
  shows: "8088"
cause: The targetPort of the Service {{target}} was 8088, on which its pods do not listen. Nothing checks that.
fix:
- kubectl -n {{target.namespace}} patch service {{target}} --type=json -p '[{"op":"replace","path":"/spec/ports/0/targetPort","value":"{{target.spec.ports[0].targetPort}}"}]'
