apiVersion: kubedry/v1
kind: Fault
name: readiness-path
area: workload
summary: A readiness probe asks for a path that the application does not serve.
find:
# Only a program shows this fault, and a twin runs none but the script of a drill's application.
- {resources: [deployments], selector: app.kubernetes.io/part-of=kubedry-drill, drill: app=web}
inject:
- patch:
    spec:
      template:
        spec:
          containers:
          - name: "{{target.spec.template.spec.containers[0].name}}"
            readinessProbe: {httpGet: {path: /ready}}
showsAfter: 30s
mended:
- {test: ready}
symptom: A rollout of {{target}} does not finish.
hints:
- look: kubectl -n {{target.namespace}} get pods
  if: the new pod is Running and 0/1, with no restarts
  then: Its container works, and its readiness probe fails.
- look: kubectl -n {{target.namespace}} describe pod POD
  if: the probe gets the status 404
  then: The server answers, but not at that path. Compare it with the liveness probe, and keep both probes.
diagnosis:
- look: kubectl -n {{target.namespace}} get pods
  shows: 0/1
- look: kubectl -n {{target.namespace}} get events --field-selector=reason=Unhealthy
  shows: "Readiness probe failed: HTTP probe failed with statuscode: 404"
cause: >-
  The readiness probe of {{target}} asked for /ready, which the application does not serve. So no new pod became
  ready, and the rollout waited.
fix:
- kubectl -n {{target.namespace}} rollout undo {{target.kind}}/{{target}}
