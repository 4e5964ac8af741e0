# A release of shop.yaml's Deployment that replaces two pods at a time, and needs a setting that nobody has made.
#
#   kubedry apply -f examples/shop-release.yaml --against examples/shop.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 2}
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: nginx:1.29
        env:
        - name: REGION
          valueFrom:
            configMapKeyRef: {name: web, key: REGION}
        envFrom:
        - configMapRef: {name: web}
        ports:
        - {name: http, containerPort: 80}
        readinessProbe:
          httpGet: {port: http}
        livenessProbe:
          httpGet: {port: http}
