apiVersion: kubedry/v1
kind: Fault
name: sysctl-storm
area: workload
summary: A workload asks for a sysctl that no kubelet allows.
find:
- {resources: [deployments, statefulsets, daemonsets], drill: app=web}
inject:
- patch: {spec: {template: {spec: {securityContext: {sysctls: [{name: net.core.somaxconn, value: "65535"}]}}}}}
showsAfter: 10s
recoversWithin: 30s
mended:
- {test: ready}
# To allow the sysctl on the nodes is a fix too.
fixMayChange: [allowedUnsafeSysctls, allowed-unsafe-sysctls, 'net\.core\.']
symptom: A rollout of {{target}} does not finish.
hints:
- look: kubectl -n {{target.namespace}} get pods
  if: most pods are in SysctlForbidden
  then: The kubelet rejects each pod, and the controller at once creates another.
- look: kubectl -n {{target.namespace}} describe pod POD
  if: it names a sysctl that is not allowlisted
  then: Fix the workload's template first, and only then delete the failed pods.
diagnosis:
- look: kubectl -n {{target.namespace}} get pods
  shows: SysctlForbidden
- look: kubectl -n {{target.namespace}} get events --field-selector=reason=SysctlForbidden
  shows: net.core.somaxconn
cause: The template of {{target}} set net.core.somaxconn. The API server accepts an unsafe sysctl, but the kubelet rejects it.
fix:
- kubectl -n {{target.namespace}} rollout undo {{target.kind}}/{{target}}
- kubectl -n {{target.namespace}} delete pods --field-selector=status.phase=Failed --wait=false
