package kube

import (
	"encoding/json"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestObjectsOfOneNameInTwoGroupsDiffer(t *testing.T) {
	core := KindService.Named("shop", "web")
	knative := KindOf("serving.knative.dev/v1", "Service").Named("shop", "web")
	if core == knative || core.Compare(knative) == 0 {
		t.Errorf("%#v is taken for %#v", knative, core)
	}
	if knative.Is(KindService) || !core.Is(KindPod, KindService) {
		t.Error("Is does not go by the group")
	}
}

func TestRefAsTextAndJSON(t *testing.T) {
	for _, test := range []struct {
		ref        Ref
		text, json string
	}{
		{KindNode.Named("", "a"), "Node a", `{"kind":"Node","name":"a"}`},
		{KindJob.Named("ns", "a"), "Job ns/a", `{"group":"batch","kind":"Job","namespace":"ns","name":"a"}`},
		{
			KindOf("batch.volcano.sh/v1alpha1", "Job").Named("ns", "a"), "Job.batch.volcano.sh ns/a",
			`{"group":"batch.volcano.sh","kind":"Job","namespace":"ns","name":"a"}`,
		},
		{
			KindOf("cert-manager.io/v1", "ClusterIssuer").Named("", "a"), "ClusterIssuer a",
			`{"group":"cert-manager.io","kind":"ClusterIssuer","name":"a"}`,
		},
	} {
		encoded, err := json.Marshal(test.ref)
		if err != nil {
			t.Fatal(err)
		}
		if test.ref.String() != test.text || string(encoded) != test.json {
			t.Errorf("got %s and %s, want %s and %s", test.ref, encoded, test.text, test.json)
		}
	}
}

func TestControllerOfHasTheOwnersGroup(t *testing.T) {
	pod := &metav1.ObjectMeta{Namespace: "shop"}
	if got := ControllerOf(pod); !got.IsZero() {
		t.Errorf("a pod with no owner has the controller %s", got)
	}
	pod.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "apps.kruise.io/v1beta1", Kind: "StatefulSet", Name: "db", Controller: new(true)},
	}
	want := Ref{Group: "apps.kruise.io", Kind: "StatefulSet", Namespace: "shop", Name: "db"}
	if got := ControllerOf(pod); got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}
