apiVersion: kubedry/v1
kind: Fault
name: missing-image
area: workload
summary: A workload is rolled out with an image that was never pushed.
find:
- {resources: [deployments, statefulsets, daemonsets], drill: app=web}
inject:
- patch:
    spec:
      template:
        spec:
          containers:
          - name: "{{target.spec.template.spec.containers[0].name}}"
            image: "{{target.spec.template.spec.containers[0].image}}-unpushed"
missingImages: ["*-unpushed"]
showsAfter: 45s
mended:
- {test: ready}
symptom: A rollout of {{target}} does not finish.
hints:
- look: kubectl -n {{target.namespace}} get pods
  if: a new pod is in ErrImagePull or ImagePullBackOff
  then: The pod has a node, but its image cannot be pulled.
- look: kubectl -n {{target.namespace}} describe pod POD
  if: the events say not found
  then: The image's name or tag is wrong. The credentials are fine.
- look: kubectl -n {{target.namespace}} rollout history {{target.kind}}/{{target}}
  if: there is an earlier revision
  then: Roll back to it.
diagnosis:
- look: kubectl -n {{target.namespace}} get pods
  shows: Image
- look: kubectl -n {{target.namespace}} get events --field-selector=reason=Failed
  shows: "-unpushed"
cause: The template of {{target}} named a tag that its registry does not have.
fix:
- kubectl -n {{target.namespace}} rollout undo {{target.kind}}/{{target}}
