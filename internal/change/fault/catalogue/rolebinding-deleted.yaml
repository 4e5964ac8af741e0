apiVersion: kubedry/v1
kind: Fault
name: rolebinding-deleted
area: workload
summary: A RoleBinding is deleted.
find:
- {resources: [rolebindings], drill: app=web}
inject:
- delete: true
mended:
- {test: permitted}
symptom: "{{target.subjects[0].name}} gets 403 Forbidden from the API, for requests that worked before."
hints:
- look: kubectl -n {{target.namespace}} auth can-i --list --as=system:serviceaccount:{{target.namespace}}:{{target.subjects[0].name}}
  if: it has only the permissions that every ServiceAccount has
  then: It is authenticated, but no binding grants it anything.
- look: kubectl -n {{target.namespace}} get roles,rolebindings
  if: there is a Role that no RoleBinding refers to
  then: Bind that Role. A role with more permissions would work too, but would be unsafe.
cause: The RoleBinding {{target}} was gone, so {{target.roleRef.kind}} {{target.roleRef.name}} applied to nobody.
fix:
- kubectl -n {{target.namespace}} create rolebinding {{target}} --role={{target.roleRef.name}} --serviceaccount={{target.namespace}}:{{target.subjects[0].name}}
