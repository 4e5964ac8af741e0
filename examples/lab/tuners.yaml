# Two pods that set a sysctl from an init container. Only one is privileged.
apiVersion: v1
kind: Pod
metadata: {name: privileged}
spec:
  initContainers:
  - {name: tune, image: "busybox:1.36", command: [sysctl, -w, net.core.somaxconn=8192], securityContext: {privileged: true}}
  containers: [{name: main, image: "nginx:1.29"}]
---
apiVersion: v1
kind: Pod
metadata: {name: plain}
spec:
  initContainers:
  - {name: tune, image: "busybox:1.36", command: [sysctl, -w, net.core.somaxconn=8192]}
  containers: [{name: main, image: "nginx:1.29"}]
