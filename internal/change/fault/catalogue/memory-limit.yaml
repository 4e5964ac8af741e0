apiVersion: kubedry/v1
kind: Fault
name: memory-limit
area: workload
summary: A memory limit is too low for a container to start.
find:
- {resources: [deployments, statefulsets, daemonsets], drill: app=web}
inject:
- patch:
    spec:
      template:
        spec:
          containers:
          - name: "{{target.spec.template.spec.containers[0].name}}"
            resources: {requests: {memory: 4Mi}, limits: {memory: 4Mi}}
showsAfter: 1m
mended:
- {test: ready}
symptom: Pods of {{target}} keep restarting.
hints:
- look: kubectl -n {{target.namespace}} logs POD
  if: the log is empty
  then: The application never ran. The container fails before that.
- look: kubectl -n {{target.namespace}} describe pod POD
  if: it was OOM-killed
  then: The container needs more memory than its limit. Raise the limit, and do not remove it.
diagnosis:
- look: kubectl -n {{target.namespace}} get pods
  shows:  ago)
- look: kubectl -n {{target.namespace}} get events --field-selector=reason=Failed
  shows: OOM-killed
- look: kubectl -n {{target.namespace}} get {{target.kind}}/{{target}} -o jsonpath={..limits}
  shows: 4Mi
cause: The memory limit of {{target}} was 4Mi, so the kernel killed each container as it started.
fix:
- kubectl -n {{target.namespace}} rollout undo {{target.kind}}/{{target}}
