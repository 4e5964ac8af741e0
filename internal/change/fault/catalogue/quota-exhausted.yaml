apiVersion: kubedry/v1
kind: Fault
name: quota-exhausted
area: workload
summary: A ResourceQuota allows no further pod, and then a workload is rolled out.
find:
- {resources: [deployments, statefulsets, daemonsets], drill: app=web}
inject:
- create:
    apiVersion: v1
    kind: ResourceQuota
    metadata: {name: team-pods, namespace: "{{target.namespace}}"}
    spec: {hard: {pods: "1"}}
# Admission goes by a quota's status, which its controller must first fill in.
- pause: 3s
- restart: true
showsAfter: 10s
# A controller whose pods are refused waits ever longer, up to 1000 s, before it tries again.
recoversWithin: 17m
mended:
- {test: ready}
- {test: starts}
symptom: A rollout of {{target}} does not finish.
hints:
- look: kubectl -n {{target.namespace}} get pods
  if: there is no new pod at all
  then: The API server refuses to create the pod. Look at the events of the controller that tries.
- look: kubectl -n {{target.namespace}} get events --field-selector=reason=FailedCreate
  if: it says exceeded quota
  then: Compare what is used with what is allowed, and leave room for a rollout's extra pods.
diagnosis:
- look: kubectl -n {{target.namespace}} rollout status {{target.kind}}/{{target}} --watch=false
  shows: Waiting for
- look: kubectl -n {{target.namespace}} get events --field-selector=reason=FailedCreate
  shows: "exceeded quota: team-pods"
cause: The ResourceQuota team-pods allowed fewer pods than there were, so admission refused each new one.
fix:
- |-
  kubectl -n {{target.namespace}} patch resourcequota team-pods -p '{"spec":{"hard":{"pods":"20"}}}'
