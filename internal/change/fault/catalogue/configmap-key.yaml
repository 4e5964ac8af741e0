apiVersion: kubedry/v1
kind: Fault
name: configmap-key
area: workload
summary: A variable refers to a key that its ConfigMap does not have.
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
            - {name: CURRENCY, valueFrom: {configMapKeyRef: {name: "{{target}}", key: currency-code}}}
showsAfter: 30s
mended:
- {test: ready}
symptom: A rollout of {{target}} does not finish.
hints:
- look: kubectl -n {{target.namespace}} get pods
  if: the new pod is in CreateContainerConfigError
  then: The kubelet has the image, and lacks a ConfigMap or a Secret, or a key of one.
- look: kubectl -n {{target.namespace}} describe pod POD
  if: it could not find a key
  then: Compare that key with those of the ConfigMap.
diagnosis:
- look: kubectl -n {{target.namespace}} get pods
  shows: CreateContainerConfigError
- look: kubectl -n {{target.namespace}} get events --field-selector=reason=Failed
  shows: couldn't find key currency-code
cause: >-
  The template of {{target}} took CURRENCY from the key currency-code, which the ConfigMap {{target}} does not have.
fix:
- kubectl -n {{target.namespace}} rollout undo {{target.kind}}/{{target}}
