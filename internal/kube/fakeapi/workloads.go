package fakeapi

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// AddStatefulSet adds a StatefulSet in the namespace shop, with a ready pod on each of those nodes, and the nodes.
// Its UID is its name. Its one container is called app, and has the image "good".
func (s *Server) AddStatefulSet(name string, nodes ...string) {
	s.t.Helper()
	s.Set("kubectl-create", fmt.Sprintf(`{kind: StatefulSet, metadata: {name: %[1]s, uid: %[1]s}, spec: {
		replicas: %[2]d, selector: {matchLabels: {app: %[1]s}},
		template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: app, image: good}]}}}}`,
		name, len(nodes)))
	s.Set("kube-controller-manager", fmt.Sprintf(`{kind: StatefulSet, metadata: {name: %s},
		status: {replicas: %[2]d, updatedReplicas: %[2]d, availableReplicas: %[2]d}}`, name, len(nodes)))
	for ordinal, node := range nodes {
		s.Set("kubelet", fmt.Sprintf(
			`{kind: Node, metadata: {name: %s}, status: {conditions: [{type: Ready, status: "True"}]}}`, node))
		s.SetPod(name, ordinal, node, corev1.ConditionTrue)
	}
}

// SetPod creates or updates a running pod of a StatefulSet that AddStatefulSet has added.
func (s *Server) SetPod(statefulSet string, ordinal int, node string, ready corev1.ConditionStatus) {
	s.t.Helper()
	s.Set("kubelet", fmt.Sprintf(`{kind: Pod,
		metadata: {name: %[1]s-%[2]d, labels: {app: %[1]s}, ownerReferences: [
			{apiVersion: apps/v1, kind: StatefulSet, name: %[1]s, uid: %[1]s, controller: true}]},
		spec: {nodeName: %[3]s, containers: [{name: app, image: good}]},
		status: {phase: Running, conditions: [{type: Ready, status: %[4]q}]}}`, statefulSet, ordinal, node, ready))
}
