# The application that a drill breaks.
# $IMAGE is any image with busybox's programs. $RATES is a URL outside the cluster, or empty.
apiVersion: v1
kind: Namespace
metadata:
  name: kubedry-drill
  labels: {app: shop, app.kubernetes.io/part-of: kubedry-drill}
---
apiVersion: v1
kind: Namespace
metadata:
  name: kubedry-drill-old
  labels: {app: old-release, app.kubernetes.io/part-of: kubedry-drill}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: web
  namespace: kubedry-drill
  labels: {app: web, app.kubernetes.io/part-of: kubedry-drill}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: web
  namespace: kubedry-drill
  labels: {app: web, app.kubernetes.io/part-of: kubedry-drill}
rules:
- {apiGroups: [""], resources: [configmaps], verbs: [list, get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: web
  namespace: kubedry-drill
  labels: {app: web, app.kubernetes.io/part-of: kubedry-drill}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: web}
subjects:
- {kind: ServiceAccount, name: web, namespace: kubedry-drill}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: kubedry-drill
  labels: {app: web, app.kubernetes.io/part-of: kubedry-drill}
spec:
  replicas: 3
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web, app.kubernetes.io/part-of: kubedry-drill}
    spec:
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector: {matchLabels: {app: web}}
        matchLabelKeys: [pod-template-hash]
      serviceAccountName: web
      containers:
      - name: web
        image: $IMAGE
        command: [sh, -c, 'trap "exit 0" TERM; mkdir -p /tmp/www; echo ok >/tmp/www/index.html; httpd -f -p 8080 -h /tmp/www & wait']
        ports:
        - {name: http, containerPort: 8080}
        readinessProbe:
          httpGet: {path: /, port: http}
        resources:
          requests: {cpu: 100m}
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: kubedry-drill
  labels: {app: web, app.kubernetes.io/part-of: kubedry-drill}
spec:
  selector: {app: web}
  ports:
  - {port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: web
  namespace: kubedry-drill
  labels: {app: web, app.kubernetes.io/part-of: kubedry-drill}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: web}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: web
  namespace: kubedry-drill
  labels: {app: web, app.kubernetes.io/part-of: kubedry-drill}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 3
  maxReplicas: 5
  metrics:
  - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}
---
# checkout is ready while it can reach web and $RATES. That needs a cluster with DNS.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
  namespace: kubedry-drill
  labels: {app: checkout, app.kubernetes.io/part-of: kubedry-drill}
spec:
  replicas: 3
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels: {app: checkout, app.kubernetes.io/part-of: kubedry-drill}
    spec:
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector: {matchLabels: {app: checkout}}
        matchLabelKeys: [pod-template-hash]
      containers:
      - name: checkout
        image: $IMAGE
        command: [sh, -c, 'trap "exit 0" TERM; sleep 3650d & wait']
        readinessProbe:
          timeoutSeconds: 30
          failureThreshold: 2
          exec:
            command:
            - sh
            - -c
            - |
              get() { wget -q -T 2 -O /dev/null "$1"; }
              for url in http://web.kubedry-drill.svc.cluster.local $RATES; do
                get $url 2>/dev/null || get $url 2>/dev/null || get $url || exit 1
              done
