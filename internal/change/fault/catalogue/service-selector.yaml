apiVersion: kubedry/v1
kind: Fault
name: service-selector
area: network
summary: A Service's selector has a typo.
find:
- {resources: [services], drill: app=web}
inject:
- patch: {spec: {selector: {app: "{{target}}s"}}}
showsAfter: 1m
mended:
- {test: serves}
symptom: Requests to {{target}} fail, though its pods are Running and Ready.
hints:
- look: kubectl -n {{target.namespace}} get endpointslices -l kubernetes.io/service-name={{target}}
  if: it has no endpoints
  then: The Service selects no ready pod.
- look: kubectl -n {{target.namespace}} get service,pods --show-labels -o wide
  if: its SELECTOR differs from the pods' LABELS
  then: Correct the selector, not the pods.
diagnosis:
- look: kubectl -n kubedry-drill exec deploy/web -- wget -T 2 -O- {{target}}
  shows: refused
- look: kubectl -n {{target.namespace}} get service {{target}} -o wide
  shows: app={{target}}s
cause: The Service {{target}} selected app={{target}}s, which no pod has. Nothing checks that a selector matches.
fix:
- kubectl -n {{target.namespace}} set selector service {{target}} app={{target.spec.selector.app}}
