apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: cache-operator}
rules:
- {apiGroups: [apps], resources: [statefulsets], verbs: [list, watch, create, patch]}
- {apiGroups: [""], resources: [services], verbs: [list, watch, create, patch]}
- {apiGroups: [""], resources: [configmaps], verbs: [get, create, delete]}
- {apiGroups: [""], resources: [secrets], verbs: [get]}
- {apiGroups: [test.kubedry.dev], resources: [caches], verbs: [list, watch, patch]}
- {apiGroups: [test.kubedry.dev], resources: [caches/status], verbs: [patch]}
# Some clusters ask for this of whoever sets blockOwnerDeletion in an owner reference.
- {apiGroups: [test.kubedry.dev], resources: [caches/finalizers], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: cache-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cache-operator}
subjects: [{kind: ServiceAccount, name: cache-operator, namespace: cache-system}]
---
# For leader election, and for the limits that the validating webhook reads.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: cache-operator, namespace: cache-system}
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
- {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: cache-operator, namespace: cache-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cache-operator}
subjects: [{kind: ServiceAccount, name: cache-operator, namespace: cache-system}]
