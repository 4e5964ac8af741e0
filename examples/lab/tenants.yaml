# What makes a drain hard: a bare pod that ignores SIGTERM, a pod with an emptyDir, and three replicas
# under a PodDisruptionBudget. The replicas take ten seconds to be ready.
apiVersion: v1
kind: Pod
metadata: {name: bare}
spec:
  containers: [{name: main, image: "busybox:1.36", command: [sleep, "86400"]}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cache}
spec:
  selector: {matchLabels: {app: cache}}
  template:
    metadata: {labels: {app: cache}}
    spec:
      containers: [{name: main, image: "redis:8", volumeMounts: [{name: data, mountPath: /data}]}]
      volumes: [{name: data, emptyDir: {}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: main
        image: nginx:1.29
        readinessProbe: {httpGet: {port: 80}, initialDelaySeconds: 10, periodSeconds: 2}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec:
  minAvailable: 2
  selector: {matchLabels: {app: web}}
