package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/yaml"
)

const podWithReferences = `
spec:
  imagePullSecrets: [{name: pull}]
  volumes:
  - {name: a, configMap: {name: volume, items: [{key: k, path: p}]}}
  - {name: b, secret: {secretName: volume}}
  - {name: c, projected: {sources: [{configMap: {name: projected}}, {secret: {name: projected}}]}}
  - {name: d, csi: {driver: acme.test, nodePublishSecretRef: {name: csi}}}
  initContainers:
  - {name: init, envFrom: [{configMapRef: {name: all}}, {secretRef: {name: all}}]}
  containers:
  - name: app
    env:
    - {name: A, valueFrom: {configMapKeyRef: {name: one, key: k}}}
    - {name: B, valueFrom: {secretKeyRef: {name: one, key: k}}}
`

func TestPodReferencesAgreeWithUpstream(t *testing.T) {
	var pod corev1.Pod
	if err := yaml.UnmarshalStrict([]byte(podWithReferences), &pod); err != nil {
		t.Fatal(err)
	}
	want := sets.New[Ref]()
	collect := func(kind Kind) podutil.Visitor {
		return func(name string) bool {
			want.Insert(kind.Named("shop", name))
			return true
		}
	}
	podutil.VisitPodSecretNames(&pod, collect(KindSecret))
	podutil.VisitPodConfigmapNames(&pod, collect(KindConfigMap))

	got := sets.New[Ref]()
	for _, reference := range PodReferences(&pod.Spec) {
		got.Insert(reference.In("shop"))
	}
	if !got.Equal(want) {
		t.Errorf("these are named only here or only upstream: %v", got.SymmetricDifference(want).UnsortedList())
	}
}
