apiVersion: kubedry/v1
kind: Fault
name: ingress-backend
area: network
summary: An Ingress leads to a Service that does not exist.
find:
- {resources: [ingresses], drill: app=web}
inject:
- patch: [{op: replace, path: /spec/rules/0/http/paths/0/backend/service/name, value: "{{target}}-frontend"}]
showsAfter: 10s
mended:
- {test: routes}
symptom: Requests to {{target}} fail, though its pods are Running and Ready.
hints:
- look: kubectl -n kubedry-drill exec deploy/web -- wget -T 2 -O- web
  if: that works
  then: The Service works inside the cluster. The fault is on the way from outside.
- look: kubectl -n {{target.namespace}} describe ingress {{target}}
  if: a backend is not found
  then: The API server accepts an Ingress whatever it names. Its controller then answers 503.
diagnosis:
- look: "kubectl -n {{target.namespace}} exec deploy/web -- wget -O- --header 'Host: {{target.spec.rules[0].host}}' $(kubectl -n {{target.namespace}} get ingress {{target}} -o jsonpath={..ip})"
  shows: "503"
- look: kubectl -n {{target.namespace}} describe ingress {{target}}
  shows: '"{{target}}-frontend" not found'
cause: The Ingress {{target}} led to the Service {{target}}-frontend, which did not exist.
fix:
- kubectl -n {{target.namespace}} patch ingress {{target}} --type=json -p '[{"op":"replace","path":"/spec/rules/0/http/paths/0/backend/service/name","value":"{{target.spec.rules[0].http.paths[0].backend.service.name}}"}]'
