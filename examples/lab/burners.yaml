# Two Deployments that spin while MODE is burn, each with an autoscaler. Only one requests CPU.
apiVersion: apps/v1
kind: Deployment
metadata: {name: sized}
spec:
  selector: {matchLabels: {app: sized}}
  template:
    metadata: {labels: {app: sized}}
    spec:
      containers:
      - name: main
        image: busybox:1.36
        command: [sh, -c, 'if [ "$MODE" = burn ]; then while :; do :; done; else sleep 86400; fi']
        env: [{name: MODE, value: burn}]
        resources: {requests: {cpu: 100m}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: sized}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: sized}
  maxReplicas: 4
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]
  behavior: {scaleDown: {stabilizationWindowSeconds: 30}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: unsized}
spec:
  selector: {matchLabels: {app: unsized}}
  template:
    metadata: {labels: {app: unsized}}
    spec:
      containers:
      - name: main
        image: busybox:1.36
        command: [sh, -c, 'if [ "$MODE" = burn ]; then while :; do :; done; else sleep 86400; fi']
        env: [{name: MODE, value: burn}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: unsized}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: unsized}
  maxReplicas: 4
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]
