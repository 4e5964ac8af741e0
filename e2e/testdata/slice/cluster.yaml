{{- /* The manifests of a randomCluster, which slicecluster_test.go draws. */ -}}
{{- $cluster := . -}}

{{- range .Nodes}}
---
apiVersion: v1
kind: Node
metadata:
  name: {{.Name}}
  labels:
    pool: {{.Pool}}
    topology.kubernetes.io/zone: {{.Zone}}
    kubernetes.io/hostname: {{.Name}}
    kubernetes.io/os: linux
    kubernetes.io/arch: {{if eq .Pool "arm"}}arm64{{else}}amd64{{end}}
spec:
  podCIDR: 10.128.{{.Number}}.0/24
  podCIDRs: [10.128.{{.Number}}.0/24]
  {{- if ne .Pool "general"}}
  taints: [{key: pool, value: {{.Pool}}, effect: NoSchedule}]
  {{- end}}
status:
  addresses: [{type: InternalIP, address: 172.16.0.{{.Number}}}]
  nodeInfo: {operatingSystem: linux, architecture: {{if eq .Pool "arm"}}arm64{{else}}amd64{{end}}}
  capacity: {cpu: "24", memory: 32Gi, pods: "110", ephemeral-storage: 100Gi}
  allocatable: {cpu: "24", memory: 30Gi, pods: "110", ephemeral-storage: 90Gi}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: {{.Name}}}
spec:
  drivers:
  - {name: disk.lab.kubedry, nodeID: {{.Name}}, topologyKeys: [topology.kubernetes.io/zone], allocatable: {count: 4}}
{{- end}}

{{- range $name, $value := dict "lowest" -20 "low" -10 "high" 1000}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: {{$name}}}
value: {{$value}}
{{- end}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: zonal}
provisioner: disk.lab.kubedry
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: public}
spec: {controller: example.com/public}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reader}
rules: [{apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}]

{{- range list "ingress" "policy" "logging"}}
---
apiVersion: v1
kind: Namespace
metadata: {name: {{.}}, labels: {trusted: "true"}}
{{- end}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: logging}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      nodeSelector: {pool: batch}
      tolerations: [{key: pool, operator: Exists}]
      containers:
      - name: main
        image: acme/agent:1
        env: [{name: COLLECTOR_ADDR, value: "{{(first (apps "collector")).Host}}:8080"}]

{{- if .HasWebhook}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: policy}
webhooks:
- name: pods.policy.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig: {service: {namespace: policy, name: webhook, port: 8080}}
  namespaceSelector: {matchLabels: {checked: "true"}}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
{{- end}}

{{- /* Each team has one api, whose traits decide what the namespace has. */}}
{{- range apps "api"}}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{.Namespace}}
  labels: {team: {{.Namespace}}, trusted: "true", checked: "{{.Is "checked"}}"}
{{- if .Is "large"}}
{{- $namespace := .Namespace}}
{{- range until 20}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: idle-{{.}}, namespace: {{$namespace}}}
spec:
  replicas: 0
  selector: {matchLabels: {app: idle-{{.}}}}
  template:
    metadata: {labels: {app: idle-{{.}}}}
    spec: {containers: [{name: main, image: "acme/idle:1"}]}
{{- end}}
{{- end}}
{{- if .Is "quota"}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: quota, namespace: {{.Namespace}}}
spec: {hard: {pods: "{{add 2 ($cluster.PodsIn .Namespace)}}", requests.memory: 4Gi}}
---
apiVersion: v1
kind: LimitRange
metadata: {name: limits, namespace: {{.Namespace}}}
spec: {limits: [{type: Container, defaultRequest: {memory: 64Mi}, default: {memory: 256Mi}, max: {memory: 1Gi}}]}
{{- end}}
{{- if .Is "guarded"}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: closed, namespace: {{.Namespace}}}
spec: {podSelector: {}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: trusted, namespace: {{.Namespace}}}
spec:
  podSelector: {}
  ingress:
  - from: [{podSelector: {}}, {namespaceSelector: {matchLabels: {trusted: "true"}}}, {ipBlock: {cidr: 203.0.113.0/24}}]
{{- end}}
{{- end}}

{{- define "near-leader" -}}
labelSelector: {matchLabels: {app: {{.Leader.Name}}}}, {{if mod .Number 2 -}}
namespaces: [{{.Leader.Namespace}}]{{else}}namespaceSelector: {matchLabels: {team: {{.Leader.Namespace}}}}{{end}}
{{- end}}

{{- /* An app comes after those that its affinity names, so that its pods need no second try. */}}
{{- range concat (apps "!placed" "!broken") (apps "placed") (apps "broken")}}
{{- $app := .}}
{{- $metadata := printf "{name: %s, namespace: %s, labels: {app: %[1]s, group: g%[3]d}}" .Name .Namespace (mod .Number 29)}}
{{- $own := printf "{matchLabels: {app: %s}}" .Name}}
{{- $node := "topologyKey: kubernetes.io/hostname"}}
{{- $zone := "topologyKey: topology.kubernetes.io/zone"}}
---
apiVersion: v1
kind: ConfigMap
metadata: {{$metadata}}
data:
  LOG_LEVEL: info
  {{- range $i, $_ := .Calls}}{{if eq .Via "configmap"}}
  PEER{{$i}}_ADDR: {{.To.Host}}:8080
  {{- end}}{{end}}
{{- if .Is "api"}}
---
apiVersion: v1
kind: Secret
metadata: {{$metadata}}
stringData:
  TOKEN: not-a-real-one
  {{- range $i, $_ := .Calls}}{{if eq .Via "secret"}}
  PEER{{$i}}_URL: http://{{.To.Host}}:8080
  {{- end}}{{end}}
{{- end}}
{{- if .Is "worker"}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{$metadata}}
{{- else if not (.Is "broken")}}
---
apiVersion: v1
kind: Service
metadata: {{$metadata}}
spec:
  selector: {app: {{.Name}}}
  {{- if .Is "node-port"}}
  type: NodePort
  {{- else if .Is "controller"}}
  type: LoadBalancer
  {{- end}}
  ports: [{port: 8080, targetPort: http{{if .Is "node-port"}}, nodePort: {{add 30000 (div .Number 3)}}{{end}}}]
{{- end}}
---
apiVersion: apps/v1
kind: {{if .Is "db"}}StatefulSet{{else}}Deployment{{end}}
metadata: {{$metadata}}
spec:
  replicas: {{.Replicas}}
  selector: {{$own}}
  {{- if .Is "db"}}
  serviceName: db
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {storageClassName: zonal, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  {{- else if not (mod .Number 4)}}
  strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  {{- end}}
  template:
    metadata: {labels: {app: {{.Name}}{{if .Is "loner"}}, loner: "true"{{end}}}}
    spec:
      {{- if .Is "worker"}}
      serviceAccountName: worker
      {{- end}}
      {{- range list "lowest" "low" "high"}}{{if $app.Is .}}
      priorityClassName: {{.}}
      {{- end}}{{end}}
      {{- if ne .Pool "general"}}
      nodeSelector: {{if .Is "arm"}}{kubernetes.io/arch: arm64}{{else}}{pool: {{.Pool}}}{{end}}
      tolerations: [{key: pool, value: {{.Pool}}}]
      {{- end}}
      {{- if .Is "spread"}}
      topologySpreadConstraints: [{ {{$zone}}, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {{$own}} }]
      {{- else if .Is "rather-spread"}}
      topologySpreadConstraints: [{ {{$zone}}, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {{$own}} }]
      {{- else if .Is "apart"}}
      affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
        { {{$node}}, labelSelector: {{$own}} }]}}
      {{- else if .Is "rather-apart"}}
      affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [
        {weight: 100, podAffinityTerm: { {{$node}}, labelSelector: {{$own}} }}]}}
      {{- else if .Is "follower"}}
      affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
        { {{$node}}, {{template "near-leader" .}} }]}}
      {{- else if .Is "zone-follower"}}
      affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
        { {{$zone}}, {{template "near-leader" .}} }]}}
      {{- else if .Is "rather-follower"}}
      affinity: {podAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [
        {weight: 100, podAffinityTerm: { {{$node}}, {{template "near-leader" .}} }}]}}
      {{- else if .Is "avoider"}}
      affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
        { {{$node}}, {{template "near-leader" .}} }]}}
      {{- else if .Is "loner"}}
      affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
        { {{$node}}, labelSelector: {{$own}} },
        { {{$node}}, labelSelector: {matchLabels: {noisy: "true"}}, namespaceSelector: {} },
        { {{$node}}, labelSelector: {}, namespaceSelector: {matchLabels: {noisy: "true"}} }]}}
      {{- else if .Is "waiting"}}
      affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
        { {{$node}}, labelSelector: {matchLabels: {loner: "true"}}, namespaceSelector: {} }]}}
      {{- end}}
      initContainers:
      {{- range $i, $_ := .Calls}}{{if eq .Via "init"}}
      - {name: wait-{{$i}}, image: busybox, command: [sh, -c, "until nc -z {{.To.Host}} 8080; do sleep 5; done"]}
      {{- end}}{{end}}
      containers:
      - name: main
        image: acme/{{.Name}}:1
        {{- if .Is "crashing"}}
        command: [sh, -c, exit 1]
        {{- else if .Is "controller"}}
        args: [--controller-class=example.com/public]
        {{- end}}
        ports:
        - name: http
          containerPort: 8080
          {{- if .Is "controller"}}
          hostPort: 8443
          {{- else if .Is "host-port"}}
          hostPort: 9000
          {{- end}}
        resources: {requests: {cpu: {{if .Is "oversized"}}100{{else}}1{{end}}, memory: 128Mi}}
        envFrom: [{configMapRef: {name: {{.Name}}}}{{if .Is "api"}}, {secretRef: {name: api}}{{end}}]
        env:
        {{- range $i, $_ := .Calls}}
        {{- if eq .Via "variable"}}
        - {name: PEER{{$i}}_ADDR, value: "{{.To.Host}}:8080"}
        {{- else if eq .Via "alias"}}
        - {name: PEER{{$i}}_ADDR, value: "alias:8080"}
        {{- end}}
        {{- end}}
        {{- range .Calls}}{{if eq .Via "probe"}}
        readinessProbe: {exec: {command: [nc, -z, {{.To.Host}}, "8080"]}}
        {{- end}}{{end}}
        {{- if .Is "db"}}
        volumeMounts: [{name: data, mountPath: /data}]
        {{- end}}

{{- range .Calls}}
{{- if eq .Via "alias"}}
---
apiVersion: v1
kind: Service
metadata: {name: alias, namespace: {{$app.Namespace}}}
spec: {type: ExternalName, externalName: {{.To.Host}}.cluster.local}
{{- else if eq .Via "cronjob"}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: report, namespace: {{$app.Namespace}}}
spec:
  schedule: "{{if $cluster.HasWebhook}}*/5 * * * *{{else}}@monthly{{end}}"
  jobTemplate: {spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [
    {name: main, image: busybox, command: [nc, -z, {{.To.Host}}, "8080"]}]}}}}
{{- end}}
{{- end}}

{{- if .Is "nightly"}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly, namespace: {{.Namespace}}}
spec:
  schedule: "@daily"
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [
    {name: main, image: acme/nightly:1, envFrom: [{configMapRef: {name: worker}}], resources: {requests: {cpu: 100m}}}]}}}}
{{- end}}

{{- if or (.Is "budget") (.Is "blocking-budget")}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{$metadata}}
spec: {maxUnavailable: {{if .Is "budget"}}1{{else}}0{{end}}, selector: {{$own}}}
{{- end}}

{{- if .Is "autoscaled"}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{$metadata}}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{.Name}}}
  minReplicas: {{if .Is "shrinking"}}1{{else}}{{.Replicas}}{{end}}
  maxReplicas: 8
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}]
{{- end}}

{{- if .Is "routed"}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{$metadata}}
spec:
  ingressClassName: public
  rules:
  - host: {{.Namespace}}.example.com
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: {{.Name}}, port: {number: 8080}}}}]}
{{- end}}

{{- with .Reader}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: shared, namespace: {{$app.Namespace}}}
rules: [{apiGroups: [""], resources: [configmaps, endpoints], verbs: [get, list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: shared, namespace: {{$app.Namespace}}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: shared}
subjects: [{kind: ServiceAccount, name: worker, namespace: {{.Namespace}}}]
{{- end}}

{{- if .Is "cluster-reader"}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reader}
subjects: [{kind: ServiceAccount, name: worker, namespace: {{.Namespace}}}]
{{- end}}
{{- end}}
