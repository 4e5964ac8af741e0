apiVersion: kubedry/v1
kind: Fault
name: rolebinding-deleted
area: workload
summary: A RoleBinding is deleted.
find:
- {resources: [rolebindings], drill: app=web}
inject:
- delete: true
showsAfter: 2m
mended:
- {test: permitted}
symptom: The logs of {{target.subjects[0].name}} are full of errors.
hints:
- look: kubectl -n {{target.namespace}} logs -l app=web
  if: the API answers 403 Forbidden
  then: The API server knows who is asking, and does not allow the request.
- look: kubectl -n {{target.namespace}} auth can-i --list --as=system:serviceaccount:{{target.namespace}}:{{target.subjects[0].name}}
  if: it has only the permissions that every ServiceAccount has
  then: It is authenticated, but no binding grants it anything.
- look: kubectl -n {{target.namespace}} get roles,rolebindings
  if: there is a Role that no RoleBinding refers to
  then: Bind that Role. A role with more permissions would work too, but would be unsafe.
diagnosis:
- look: kubectl -n {{target.namespace}} logs -l app=web
  shows: 403 Forbidden
- look: kubectl -n {{target.namespace}} get rolebindings
  shows: No resources found
cause: The RoleBinding {{target}} was gone, so {{target.roleRef.kind}} {{target.roleRef.name}} applied to nobody.
fix:
- kubectl -n {{target.namespace}} create rolebinding {{target}} --role={{target.roleRef.name}} --serviceaccount={{target.namespace}}:{{target.subjects[0].name}}
