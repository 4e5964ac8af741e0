apiVersion: v1
kind: Namespace
metadata: {name: cache-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: cache-operator, namespace: cache-system}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: cache-limits, namespace: cache-system}
data: {maxReplicas: "5"}
---
apiVersion: v1
kind: Secret
metadata: {name: cache-operator-tls, namespace: cache-system}
type: kubernetes.io/tls
data:
  tls.crt: ${CERTIFICATE}
  tls.key: ${KEY}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cache-operator, namespace: cache-system}
spec:
  replicas: 1
  selector: {matchLabels: {app: cache-operator}}
  template:
    metadata: {labels: {app: cache-operator}}
    spec:
      serviceAccountName: cache-operator
      securityContext: {runAsNonRoot: true}
      terminationGracePeriodSeconds: 10
      containers:
      - name: manager
        image: ${IMAGE}
        args:
        - --leader-elect
        - --namespace=$(POD_NAMESPACE)
        env:
        - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        ports:
        - {name: webhooks, containerPort: 9443}
        - {name: probes, containerPort: 8081}
        livenessProbe: {httpGet: {path: /healthz, port: probes}, initialDelaySeconds: 15, periodSeconds: 20}
        readinessProbe: {httpGet: {path: /readyz, port: probes}, initialDelaySeconds: 2, periodSeconds: 5}
        resources:
          requests: {cpu: 10m, memory: 64Mi}
          limits: {memory: 256Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: tls, mountPath: /tmp/k8s-webhook-server/serving-certs, readOnly: true}
      volumes:
      - {name: tls, secret: {secretName: cache-operator-tls}}
