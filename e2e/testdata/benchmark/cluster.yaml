{{- define "node" -}}
apiVersion: v1
kind: Node
metadata:
  name: {{.Name}}
  annotations: {kwok.x-k8s.io/node: fake}
  labels:
    topology.kubernetes.io/region: north
    topology.kubernetes.io/zone: north-{{.Zone}}
    node.kubernetes.io/instance-type: general-8
    kubernetes.io/hostname: {{.Name}}
    kubernetes.io/os: linux
    {{if .Control}}node-role.kubernetes.io/control-plane: ""{{end}}
spec:
  podCIDR: 10.{{.Subnet}}.0/24
  podCIDRs: [10.{{.Subnet}}.0/24]
status:
  addresses: [{type: InternalIP, address: 172.16.{{.Subnet}}}, {type: Hostname, address: {{.Name}}}]
  capacity: {cpu: "8", memory: 32Gi, pods: "110", ephemeral-storage: 100Gi}
  allocatable: {cpu: 7800m, memory: 30Gi, pods: "110", ephemeral-storage: 90Gi}
{{end}}

{{- define "namespace" -}}
apiVersion: v1
kind: Namespace
metadata: {name: {{.}}, labels: {team: {{.}}, pod-security.kubernetes.io/enforce: baseline}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: {{.}}}
data: {LOG_LEVEL: info, settings.yaml: "timeouts: {read: 5s, write: 10s}\nretries: 3\n"}
---
apiVersion: v1
kind: Secret
metadata: {name: credentials, namespace: {{.}}}
stringData: {password: not-a-real-one}
{{end}}

{{- define "application" -}}
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{.Name}}, namespace: {{.Namespace}}}
spec:
  replicas: {{.Replicas}}
  selector: {matchLabels: {app.kubernetes.io/name: {{.Name}}}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{.Name}}, app.kubernetes.io/part-of: {{.Namespace}}, app.kubernetes.io/version: "4.2", tier: backend}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090", prometheus.io/path: /metrics}
    spec:
      securityContext: {fsGroup: 2000, seccompProfile: {type: RuntimeDefault}}
      topologySpreadConstraints:
      - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app.kubernetes.io/name: {{.Name}}}}}
      containers:
      - name: app
        image: registry.example/{{.Namespace}}/{{.Name}}:4.2
        ports: [{name: http, containerPort: 8080}]
        env:
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: LOG_LEVEL, valueFrom: {configMapKeyRef: {name: settings, key: LOG_LEVEL}}}
        - {name: DATABASE_PASSWORD, valueFrom: {secretKeyRef: {name: credentials, key: password}}}
        - {name: DATABASE_URL, value: "postgres://database.{{.Namespace}}:5432/{{.Name}}"}
        - {name: CACHE_URL, value: "redis://cache.{{.Namespace}}:6379"}
        - {name: TRACES_ENDPOINT, value: "http://collector.observability:4317"}
        resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 512Mi}}
        securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
        readinessProbe: {httpGet: {path: /ready, port: http}, periodSeconds: 5}
        livenessProbe: {httpGet: {path: /alive, port: http}}
        volumeMounts: [{name: settings, mountPath: /etc/app}, {name: scratch, mountPath: /tmp}]
      - name: exporter
        image: registry.example/shared/exporter:1.9
        ports: [{name: metrics, containerPort: 9090}]
        resources: {requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 64Mi}}
      volumes: [{name: settings, configMap: {name: settings}}, {name: scratch, emptyDir: {}}]
---
apiVersion: v1
kind: Service
metadata: {name: {{.Name}}, namespace: {{.Namespace}}}
spec:
  {{if .InCell}}clusterIP: 10.97.0.{{.Number}}{{end}}
  selector: {app.kubernetes.io/name: {{.Name}}}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: {{.Name}}, namespace: {{.Namespace}}}
spec: {maxUnavailable: 2, selector: {matchLabels: {app.kubernetes.io/name: {{.Name}}}}}
{{- if .Autoscaled}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: {{.Name}}, namespace: {{.Namespace}}}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{.Name}}}
  minReplicas: {{.Replicas}}
  maxReplicas: 40
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}]
{{- end}}
{{end}}
