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
symptom: The number of pods in {{target.namespace}} grows without end.
hints:
- look: kubectl -n {{target.namespace}} get pods
  if: most are in SysctlForbidden
  then: A kubelet turns each away, and the controller makes another at once.
- look: kubectl -n {{target.namespace}} describe pod POD
  if: it names a sysctl that is not allowlisted
  then: Stop the source first, and only then delete the failed pods.
cause: The template of {{target}} set net.core.somaxconn. The API server accepts an unsafe sysctl, and a kubelet rejects it.
fix:
- kubectl -n {{target.namespace}} rollout undo {{target.kind}}/{{target}}
- kubectl -n {{target.namespace}} delete pods --field-selector=status.phase=Failed --wait=false
