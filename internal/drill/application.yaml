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
apiVersion: v1
kind: ConfigMap
metadata:
  name: web
  namespace: kubedry-drill
  labels: {app: web, app.kubernetes.io/part-of: kubedry-drill}
data: {currency: EUR}
---
apiVersion: v1
kind: Secret
metadata:
  name: web
  namespace: kubedry-drill
  labels: {app: web, app.kubernetes.io/part-of: kubedry-drill}
stringData: {licence: drill-only-licence}
---
# web checks its settings, serves a page, and keeps asking the API for its feature flags.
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
        command:
        - sh
        - -c
        - |
          trap "exit 0" TERM
          fail() { echo "fatal: $1"; exit 1; }
          echo "$CURRENCY" | grep -q '^[A-Z][A-Z][A-Z]$' || fail "CURRENCY is '$CURRENCY', and not a code such as EUR"
          echo -n "$LICENCE" | sha256sum | grep -q ^6fd7c9960b || fail "LICENCE is not valid"
          mkdir -p /tmp/www
          echo ok | tee /tmp/www/index.html >/tmp/www/healthz
          httpd -f -p 8080 -h /tmp/www &
          echo "listening on port 8080"
          while :; do
            token=$(cat /var/run/secrets/kubernetes.io/serviceaccount/token)
            wget -q -T 2 -O /dev/null --no-check-certificate --header "Authorization: Bearer $token" \
              "https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT/api/v1/namespaces/kubedry-drill/configmaps" ||
              echo "error: the feature flags cannot be read"
            sleep 60 &
            wait $!
          done
        env:
        - {name: CURRENCY, valueFrom: {configMapKeyRef: {name: web, key: currency}}}
        - {name: LICENCE, valueFrom: {secretKeyRef: {name: web, key: licence}}}
        ports:
        - {name: http, containerPort: 8080}
        readinessProbe:
          httpGet: {path: /healthz, port: http}
        livenessProbe:
          httpGet: {path: /healthz, port: http}
        resources:
          requests: {cpu: 100m, memory: 16Mi}
          limits: {memory: 64Mi}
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
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
  namespace: kubedry-drill
  labels: {app: web, app.kubernetes.io/part-of: kubedry-drill}
spec:
  rules:
  - host: shop.kubedry-drill.example
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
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
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: orders
  namespace: kubedry-drill
  labels: {app: orders, app.kubernetes.io/part-of: kubedry-drill}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
# orders keeps its data in a volume. That needs a cluster with a default StorageClass.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
  namespace: kubedry-drill
  labels: {app: orders, app.kubernetes.io/part-of: kubedry-drill}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders, app.kubernetes.io/part-of: kubedry-drill}
    spec:
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector: {matchLabels: {app: orders}}
      containers:
      - name: orders
        image: $IMAGE
        command: [sh, -c, 'trap "exit 0" TERM; date >>/data/starts || exit 1; sleep 3650d & wait']
        volumeMounts:
        - {name: data, mountPath: /data}
      volumes:
      - {name: data, persistentVolumeClaim: {claimName: orders}}
