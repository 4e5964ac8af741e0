apiVersion: kubedry/v1
kind: Fault
name: secret-name
area: workload
summary: A variable refers to a Secret that does not exist.
find:
- {resources: [deployments, statefulsets, daemonsets], drill: app=web}
inject:
- patch:
    spec:
      template:
        spec:
          containers:
          - name: "{{target.spec.template.spec.containers[0].name}}"
            env:
            - {name: LICENCE, valueFrom: {secretKeyRef: {name: "{{target}}-licence", key: licence}}}
showsAfter: 30s
mended:
- {test: ready}
symptom: A rollout of {{target}} does not finish.
hints:
- look: kubectl -n {{target.namespace}} describe pod POD
  if: a Secret is not found
  then: The kubelet cannot create the container without it.
- look: kubectl -n {{target.namespace}} get secrets
  if: there is one with another name
  then: That one has the real value. A Secret with a made-up value would not do.
diagnosis:
- look: kubectl -n {{target.namespace}} get pods
  shows: CreateContainerConfigError
- look: kubectl -n {{target.namespace}} get events --field-selector=reason=Failed
  shows: secret "{{target}}-licence" not found
cause: The template of {{target}} took LICENCE from the Secret {{target}}-licence, which did not exist.
fix:
- kubectl -n {{target.namespace}} rollout undo {{target.kind}}/{{target}}
