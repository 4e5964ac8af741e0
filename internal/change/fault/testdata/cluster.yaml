# A healthy cluster with two zones. The Deployment web exists in the namespaces shop and blog.
apiVersion: v1
kind: Node
metadata:
  name: cp-1
  labels: {topology.kubernetes.io/zone: a, node-role.kubernetes.io/control-plane: ""}
status: {conditions: [{type: Ready, status: "True"}], allocatable: {cpu: "2"}}
---
apiVersion: v1
kind: Node
metadata: {name: worker-1, labels: {topology.kubernetes.io/zone: a}}
status: {conditions: [{type: Ready, status: "True"}], allocatable: {cpu: "2"}}
---
apiVersion: v1
kind: Node
metadata: {name: worker-2, labels: {topology.kubernetes.io/zone: b}}
status: {conditions: [{type: Ready, status: "True"}], allocatable: {cpu: "2"}}
---
apiVersion: v1
kind: Node
metadata: {name: worker-3, labels: {topology.kubernetes.io/zone: b}}
status: {conditions: [{type: Ready, status: "True"}], allocatable: {cpu: "2"}}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {app: shop, part-of: drill}}
---
apiVersion: v1
kind: Namespace
metadata: {name: blog}
---
apiVersion: v1
kind: Namespace
metadata: {name: old, labels: {app: old-release, part-of: drill}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop, labels: {app: web, part-of: drill}}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: nginx, resources: {requests: {cpu: 100m}}}]}
status: {replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: blog}
spec:
  template:
    spec: {containers: [{name: web, image: nginx}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: checkout, namespace: shop, labels: {app: checkout, part-of: drill}}
spec:
  template:
    spec: {containers: [{name: checkout, image: nginx}]}
---
apiVersion: v1
kind: Pod
metadata: {name: web-1, namespace: shop, labels: {app: web, part-of: drill}}
spec:
  nodeName: worker-1
  containers: [{name: web, image: nginx, resources: {requests: {cpu: 100m}}}]
status: {phase: Running, podIP: 10.0.0.1, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: web-2, namespace: shop, labels: {app: web, part-of: drill}}
spec:
  nodeName: worker-2
  containers: [{name: web, image: nginx, resources: {requests: {cpu: 100m}}}]
status: {phase: Running, podIP: 10.0.0.2, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop, labels: {app: web, part-of: drill}}
spec: {selector: {app: web}}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: web, namespace: shop, labels: {kubernetes.io/service-name: web}}
endpoints: [{addresses: [10.0.0.1], conditions: {ready: true}}, {addresses: [10.0.0.2]}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web, namespace: shop, labels: {app: web, part-of: drill}}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
status: {desiredHealthy: 1}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web, namespace: shop}
spec:
  maxReplicas: 5
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: web, namespace: shop}
rules: [{apiGroups: [""], resources: [pods/log], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: web, namespace: shop, labels: {app: web, part-of: drill}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: web}
subjects: [{kind: ServiceAccount, name: web}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: coredns, namespace: kube-system, labels: {k8s-app: kube-dns}}
spec:
  template:
    spec: {volumes: [{name: config, configMap: {name: coredns}}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: coredns, namespace: kube-system}
data: {Corefile: ".:53 {\n  forward . /etc/resolv.conf\n}\n"}
