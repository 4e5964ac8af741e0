# The API server accepts this. Every kubelet then refuses the pod, and the
# ReplicaSet replaces it as fast as it can.
#
#   kubedry apply -f examples/sysctl-storm.yaml --against lab
apiVersion: apps/v1
kind: Deployment
metadata:
  name: proxy
spec:
  selector:
    matchLabels: {app: proxy}
  template:
    metadata:
      labels: {app: proxy}
    spec:
      securityContext:
        sysctls:
        - {name: net.core.somaxconn, value: "4096"}
      containers:
      - {name: proxy, image: "nginx:1.29"}
