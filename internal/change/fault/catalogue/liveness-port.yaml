apiVersion: kubedry/v1
kind: Fault
name: liveness-port
area: workload
summary: A liveness probe asks a port on which nothing listens.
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
            livenessProbe: {httpGet: {port: 8081}}
showsAfter: 2m
mended:
- {test: ready}
- {test: stable}
symptom: Pods of {{target}} keep restarting.
hints:
- look: kubectl -n {{target.namespace}} logs POD --previous
  if: the application starts well, and reports no failure
  then: It does not exit by itself. Something stops it.
- look: kubectl -n {{target.namespace}} describe pod POD
  if: it failed its liveness probe
  then: The kubelet restarts the container for that. Compare the port of the probe with that of the container.
diagnosis:
- look: kubectl -n {{target.namespace}} get pods
  shows:  ago)
- look: kubectl -n {{target.namespace}} get events --field-selector=reason=Unhealthy
  shows: ":8081: connect: connection refused"
cause: >-
  The liveness probe of {{target}} asked port 8081, and the application listens on 8080. So the kubelet kept
  restarting containers that worked.
fix:
- kubectl -n {{target.namespace}} rollout undo {{target.kind}}/{{target}}
