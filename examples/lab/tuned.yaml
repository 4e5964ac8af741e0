# One replica that asks for a sysctl which kubelets do not allow unless they are told to.
apiVersion: apps/v1
kind: Deployment
metadata: {name: tuned}
spec:
  selector: {matchLabels: {app: tuned}}
  template:
    metadata: {labels: {app: tuned}}
    spec:
      securityContext:
        sysctls: [{name: net.core.somaxconn, value: "65535"}]
      containers: [{name: main, image: "nginx:1.29"}]
