apiVersion: kubedry/v1
kind: Fault
name: namespace-finalizer
area: workload
summary: A namespace is deleted, and an object in it has a finalizer that nothing removes.
find:
- {resources: [namespaces], drill: app=old-release}
inject:
- create:
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: backup-schedule, namespace: "{{target}}", finalizers: [backup.example.com/clean-up]}
- delete: true
showsAfter: 15s
recoversWithin: 3m
mended:
- {test: unstuck}
symptom: The namespace {{target}} was deleted, and stays Terminating.
hints:
- look: kubectl describe namespace {{target}}
  if: it has NamespaceFinalizersRemaining
  then: A finalizer holds an object in the namespace. The conditions name the object's kind and the finalizer.
- look: kubectl -n {{target}} get configmaps -o yaml
  if: a ConfigMap has a finalizer whose controller is gone
  then: Remove that finalizer. Leave the namespace's own finalizer alone.
diagnosis:
- look: kubectl get namespace {{target}}
  shows: Terminating
- look: kubectl describe namespace {{target}}
  shows: backup.example.com/clean-up
cause: The ConfigMap backup-schedule had the finalizer backup.example.com/clean-up, and no controller was left to remove it.
fix:
- |-
  kubectl -n {{target}} patch configmap backup-schedule --type=merge -p '{"metadata":{"finalizers":null}}'
