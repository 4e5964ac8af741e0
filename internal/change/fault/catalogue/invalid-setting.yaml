apiVersion: kubedry/v1
kind: Fault
name: invalid-setting
area: workload
summary: A ConfigMap gets a value at which the application exits.
find:
# Only a program shows this fault, and a twin runs none but the script of a drill's application.
- {resources: [deployments], selector: app.kubernetes.io/part-of=kubedry-drill, drill: app=web}
- {as: settings, resources: [configmaps], drill: app=web}
inject:
- {object: settings, patch: {data: {currency: euro}}}
- restart: true
showsAfter: 1m
recoversWithin: 6m
mended:
- {test: ready}
symptom: Pods of {{target}} keep restarting.
hints:
- look: kubectl -n {{target.namespace}} logs POD --previous
  if: its last line names a variable
  then: The application refuses that value, and exits.
- look: kubectl -n {{target.namespace}} set env deployment/{{target}} --list
  if: the variable comes from a ConfigMap
  then: Correct it there. The old pods work only because they read it before it was changed.
diagnosis:
- look: kubectl -n {{target.namespace}} get pods
  shows:  ago)
- look: kubectl -n {{target.namespace}} logs -l app=web
  shows: CURRENCY is 'euro'
- look: kubectl -n {{target.namespace}} get configmap {{settings}} -o yaml
  shows: "currency: euro"
cause: >-
  The ConfigMap {{settings}} had the currency euro, so each new container of {{target}} exited at once. A rollback of
  the Deployment does not take back a ConfigMap.
fix:
- kubectl -n {{target.namespace}} patch configmap {{settings}} -p '{"data":{"currency":"{{settings.data.currency}}"}}'
- kubectl -n {{target.namespace}} rollout restart deployment/{{target}}
