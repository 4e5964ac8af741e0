# A small application to rehearse changes against.
#
#   kubedry set image deploy/web web=nginx:1.29 --against examples/shop.yaml
#   kubedry delete configmap web --against examples/shop.yaml
#   kubedry drain worker-1 --ignore-daemonsets --against examples/shop.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: web
data:
  CURRENCY: EUR
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: nginx:1.28
        envFrom:
        - configMapRef: {name: web}
        ports:
        - {name: http, containerPort: 80}
        readinessProbe:
          httpGet: {port: http}
        livenessProbe:
          httpGet: {port: http}
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: {app: web}
  ports:
  - {port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: web
spec:
  minAvailable: 3
  selector:
    matchLabels: {app: web}
