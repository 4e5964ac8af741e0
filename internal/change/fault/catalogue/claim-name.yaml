apiVersion: kubedry/v1
kind: Fault
name: claim-name
area: workload
summary: A workload mounts a PersistentVolumeClaim that does not exist.
find:
- {resources: [deployments], drill: app=orders}
- as: claim
  resources: [persistentvolumeclaims]
  namespace: "{{target.namespace}}"
  name: "{{target.spec.template.spec.volumes[?(@.persistentVolumeClaim)].persistentVolumeClaim.claimName}}"
inject:
- patch:
    spec:
      template:
        spec:
          volumes:
          - name: "{{target.spec.template.spec.volumes[?(@.persistentVolumeClaim)].name}}"
            persistentVolumeClaim: {claimName: "{{target}}-data-v2"}
showsAfter: 30s
mended:
- {test: ready}
symptom: A rollout of {{target}} does not finish.
hints:
- look: kubectl -n {{target.namespace}} describe pod POD
  if: a Pending pod has no node, and its event says that a claim is not found
  then: The scheduler places no pod whose claim is missing.
- look: kubectl -n {{target.namespace}} get pvc
  if: a claim with another name is Bound
  then: That claim has the data. A new claim would let the pod start, with an empty volume.
diagnosis:
- look: kubectl -n {{target.namespace}} get pods
  shows: Pending
- look: kubectl -n {{target.namespace}} get events --field-selector=reason=FailedScheduling
  shows: persistentvolumeclaim "{{target}}-data-v2" not found
cause: >-
  The template of {{target}} named the claim {{target}}-data-v2, which did not exist. Its data was in the claim {{claim}}.
fix:
- kubectl -n {{target.namespace}} rollout undo {{target.kind}}/{{target}}
