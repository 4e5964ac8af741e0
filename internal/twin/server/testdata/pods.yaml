# One pod for each of the kubelet's behaviours. Those with the label are deleted after two minutes.
apiVersion: v1
kind: Pod
metadata: {name: plain}
spec:
  nodeName: worker-1
  containers:
  - name: c
    image: plain:1
---
apiVersion: v1
kind: Pod
metadata: {name: crashes}
spec:
  nodeName: worker-1
  containers:
  - name: c
    image: crashes
---
apiVersion: v1
kind: Pod
metadata: {name: no-image}
spec:
  nodeName: worker-2
  containers:
  - name: c
    image: absent
---
apiVersion: v1
kind: Pod
metadata: {name: never-pull}
spec:
  nodeName: worker-1
  containers:
  - name: c
    image: other
    imagePullPolicy: Never
---
apiVersion: v1
kind: Pod
metadata: {name: no-env}
spec:
  nodeName: worker-1
  containers:
  - name: c
    image: plain:1
    envFrom: [{configMapRef: {name: late}}]
---
apiVersion: v1
kind: Pod
metadata: {name: no-volume}
spec:
  nodeName: worker-1
  volumes: [{name: v, configMap: {name: late}}]
  containers:
  - name: c
    image: plain:1
    volumeMounts: [{name: v, mountPath: /v}]
---
apiVersion: v1
kind: Pod
metadata: {name: slow}
spec:
  nodeName: worker-1
  containers:
  - name: c
    image: slow
    readinessProbe: {httpGet: {port: 80}}
---
apiVersion: v1
kind: Pod
metadata: {name: killed}
spec:
  nodeName: worker-1
  containers:
  - name: c
    image: slow
    livenessProbe: {httpGet: {port: 80}}
---
apiVersion: v1
kind: Pod
metadata: {name: oom}
spec:
  nodeName: worker-1
  restartPolicy: Never
  containers:
  - name: c
    image: hungry
    resources: {limits: {memory: 64Mi}}
---
apiVersion: v1
kind: Pod
metadata: {name: deadline}
spec:
  nodeName: worker-1
  activeDeadlineSeconds: 45
  containers:
  - name: c
    image: plain:1
---
apiVersion: v1
kind: Pod
metadata: {name: ordered, labels: {delete: "yes"}}
spec:
  nodeName: worker-1
  initContainers:
  - {name: first, image: "plain:1"}
  - {name: sidecar, image: slow, restartPolicy: Always, startupProbe: {tcpSocket: {port: 80}, failureThreshold: 9}}
  - {name: second, image: "plain:1"}
  containers:
  - name: c
    image: plain:1
---
apiVersion: v1
kind: Pod
metadata: {name: restart-all}
spec:
  nodeName: worker-1
  restartPolicy: Never
  initContainers: [{name: setup, image: "plain:1"}]
  containers:
  - name: c
    image: crashes
    restartPolicy: Never
    restartPolicyRules: [{action: RestartAllContainers, exitCodes: {operator: In, values: [1]}}]
---
apiVersion: v1
kind: Pod
metadata: {name: stubborn, labels: {delete: "yes"}}
spec:
  nodeName: worker-1
  containers:
  - name: c
    image: stubborn
---
apiVersion: v1
kind: Pod
metadata: {name: pre-stop, labels: {delete: "yes"}}
spec:
  nodeName: worker-1
  containers:
  - name: c
    image: plain:1
    lifecycle: {preStop: {sleep: {seconds: 10}}}
---
apiVersion: v1
kind: Pod
metadata: {name: too-big}
spec:
  nodeName: worker-1
  containers:
  - name: c
    image: plain:1
    resources: {requests: {cpu: "5"}}
---
apiVersion: v1
kind: Pod
metadata: {name: sysctl}
spec:
  nodeName: worker-1
  securityContext: {sysctls: [{name: kernel.msgmax, value: "1"}]}
  containers:
  - name: c
    image: plain:1
---
apiVersion: v1
kind: Pod
metadata: {name: safe-sysctl}
spec:
  nodeName: worker-1
  securityContext: {sysctls: [{name: net.ipv4.tcp_keepalive_time, value: "60"}]}
  containers:
  - name: c
    image: plain:1
---
apiVersion: v1
kind: Pod
metadata: {name: elsewhere}
spec:
  nodeName: worker-1
  nodeSelector: {kubernetes.io/hostname: worker-2}
  containers:
  - name: c
    image: plain:1
---
apiVersion: v1
kind: Pod
metadata: {name: windows}
spec:
  nodeName: worker-1
  os: {name: windows}
  containers:
  - name: c
    image: plain:1
---
apiVersion: v1
kind: Pod
metadata: {name: port-first}
spec:
  nodeName: worker-1
  containers:
  - name: c
    image: plain:1
    ports: [{containerPort: 80, hostPort: 80}]
---
apiVersion: v1
kind: Pod
metadata: {name: port-second}
spec:
  nodeName: worker-1
  containers:
  - name: c
    image: plain:1
    ports: [{containerPort: 80, hostPort: 80}]
---
apiVersion: v1
kind: Pod
metadata: {name: displaced}
spec:
  nodeName: worker-3
  containers:
  - name: c
    image: plain:1
    resources: {requests: {cpu: "3"}}
---
apiVersion: v1
kind: Pod
metadata: {name: critical}
spec:
  nodeName: worker-3
  priorityClassName: system-cluster-critical
  containers:
  - name: c
    image: plain:1
    resources: {requests: {cpu: "3"}}
