apiVersion: kubedry/v1
kind: Fault
name: claim-shared
area: workload
summary: A workload with one ReadWriteOnce volume is scaled to several nodes.
find:
- {resources: [deployments], drill: app=orders}
- as: claim
  resources: [persistentvolumeclaims]
  namespace: "{{target.namespace}}"
  name: "{{target.spec.template.spec.volumes[?(@.persistentVolumeClaim)].persistentVolumeClaim.claimName}}"
inject:
- patch: {spec: {replicas: 3}}
showsAfter: 30s
mended:
- {test: ready}
symptom: A rollout of {{target}} does not finish.
hints:
- look: kubectl -n {{target.namespace}} get pods -o wide
  if: one pod runs, and those on other nodes stay in ContainerCreating
  then: They have a node, and wait for something that the running pod has.
- look: kubectl -n {{target.namespace}} describe pod POD
  if: it has the event FailedAttachVolume
  then: A ReadWriteOnce volume is attached to one node at a time. All replicas of a Deployment share its claim.
diagnosis:
- look: kubectl -n {{target.namespace}} get pods
  shows: ContainerCreating
- look: kubectl -n {{target.namespace}} get events --field-selector=reason=FailedAttachVolume
  shows: already used by pod
cause: >-
  {{target}} was scaled to three pods, which all mounted the ReadWriteOnce claim {{claim}}. Only those on one node could have
  it. For a volume in each replica, use a StatefulSet.
fix:
- kubectl -n {{target.namespace}} scale deployment {{target}} --replicas={{target.spec.replicas}}
