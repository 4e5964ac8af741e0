package fakeapi

import (
	"errors"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/kubedry/kubedry/internal/kube"
)

// The tests of other packages show that nothing is written only if the server honours dry runs and preconditions.
func TestDryRunsAndPreconditions(t *testing.T) {
	server := New(t, `{kind: ConfigMap, metadata: {name: settings}, data: {a: "1"}}`)
	configMaps := kubernetes.NewForConfigOrDie(server.Config()).CoreV1().ConfigMaps("shop")
	settings := kube.KindConfigMap.Named("shop", "settings")
	dryRun := []string{metav1.DryRunAll}
	patch := func(body string, options metav1.PatchOptions) error {
		_, err := configMaps.Patch(t.Context(), "settings", types.MergePatchType, []byte(body), options)
		return err
	}

	patchErr := patch(`{"data":{"a":"2"}}`, metav1.PatchOptions{DryRun: dryRun})
	deleteErr := configMaps.Delete(t.Context(), "settings", metav1.DeleteOptions{DryRun: dryRun})
	if err := errors.Join(patchErr, deleteErr); err != nil {
		t.Fatal(err)
	}
	if err := patch(`{"metadata":{"resourceVersion":"1"}}`, metav1.PatchOptions{}); !apierrors.IsConflict(err) {
		t.Errorf("a patch of another version gives %v", err)
	}
	otherUID := metav1.NewPreconditionDeleteOptions("other")
	if err := configMaps.Delete(t.Context(), "settings", *otherUID); !apierrors.IsConflict(err) {
		t.Errorf("a deletion of another UID gives %v", err)
	}
	if writes := server.TakeWrites(); len(writes) > 0 || server.Field(settings, "data", "a") != "1" {
		t.Errorf("got the writes %q, and %v", writes, server.Get(settings))
	}

	if err := patch(`{"data":{"a":"2"}}`, metav1.PatchOptions{}); err != nil {
		t.Fatal(err)
	}
	writes := server.TakeWrites()
	if !slices.Equal(writes, []string{"patch ConfigMap shop/settings"}) || server.Field(settings, "data", "a") != "2" {
		t.Errorf("got the writes %q, and %v", writes, server.Get(settings))
	}
}

func TestAFinalizerHoldsADeletion(t *testing.T) {
	server := New(t, `{kind: ConfigMap, metadata: {name: held, finalizers: [example.com/hold]}}`,
		`{kind: ConfigMap, metadata: {name: free}}`)
	configMaps := kubernetes.NewForConfigOrDie(server.Config()).CoreV1().ConfigMaps("shop")
	held, free := kube.KindConfigMap.Named("shop", "held"), kube.KindConfigMap.Named("shop", "free")

	if err := configMaps.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}); err != nil {
		t.Fatal(err)
	}
	if server.Get(free) != nil || server.Field(held, "metadata", "deletionTimestamp") == "" {
		t.Fatalf("the deletion leaves %v and %v", server.Get(free), server.Get(held))
	}
	server.Set("controller", `{kind: ConfigMap, metadata: {name: held, finalizers: null}}`)
	if left := server.Get(held); left != nil {
		t.Errorf("without its finalizer, the object is still there: %v", left)
	}
}
