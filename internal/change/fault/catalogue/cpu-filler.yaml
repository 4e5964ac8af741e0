apiVersion: kubedry/v1
kind: Fault
name: cpu-filler
area: workload
summary: Batch pods request all the CPU that is left, and then a workload is rolled out.
find:
- {resources: [deployments, statefulsets, daemonsets], drill: app=web}
- {as: nodes, resources: [nodes], all: true}
inject:
- object: nodes
  create:
    apiVersion: v1
    kind: Pod
    metadata: {name: "batch-{{nodes}}", namespace: "{{target.namespace}}", labels: {app: batch, example.com/queue: backfill}}
    spec:
      nodeName: "{{nodes}}"
      terminationGracePeriodSeconds: 1
      tolerations: [{operator: Exists}]
      containers:
      - {name: main, image: "{{image}}", command: [sleep, 30d], resources: {requests: {cpu: "{{nodes.freeCPU}}"}}}
- restart: true
showsAfter: 20s
mended:
- {test: ready}
- {test: starts}
symptom: A rollout of {{target}} does not finish.
hints:
- look: kubectl -n {{target.namespace}} describe pod POD
  if: a Pending pod has the event Insufficient cpu
  then: No node has room for its request.
- look: kubectl top nodes
  if: the nodes are idle
  then: The scheduler counts requests, not usage.
- look: kubectl describe nodes
  if: one pod on each node has most of the CPU requests
  then: Delete those pods, or lower their requests to what they use.
diagnosis:
- look: kubectl -n {{target.namespace}} get pods
  shows: Pending
- look: kubectl -n {{target.namespace}} get events --field-selector=reason=FailedScheduling
  shows: Insufficient cpu
- look: kubectl describe node {{nodes}}
  shows: batch-{{nodes}}
cause: The batch pods had requested all the free CPU of every node, though they used none.
fix:
- kubectl -n {{target.namespace}} delete pods -l example.com/queue=backfill
