package ship

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube/fakeapi"
	"github.com/kubedry/kubedry/internal/ship/undo"
)

func TestClaimsOfNewStatefulSets(t *testing.T) {
	set := fakeapi.Parse(t,
		"{kind: StatefulSet, metadata: {name: web}, spec: {volumeClaimTemplates: [{metadata: {name: data}}]}}")
	created := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	set.SetCreationTimestamp(metav1.NewTime(created))
	claim := func(name string, at time.Time) *corev1.PersistentVolumeClaim {
		metadata := metav1.ObjectMeta{Namespace: "shop", Name: name, CreationTimestamp: metav1.NewTime(at)}
		return &corev1.PersistentVolumeClaim{ObjectMeta: metadata}
	}
	claims := []*corev1.PersistentVolumeClaim{
		claim("data-web-0", created.Add(-time.Hour)), claim("data-web-1", created), claim("data-web-cache-0", created),
	}
	creation := undo.Effect{Edit: plan.Edit{Target: plan.Target{Object: web}, After: set}}
	left := claimsOfNewStatefulSets([]undo.Effect{creation}, claims)
	if len(left) != 1 || left[0].Object.Name != "data-web-1" {
		t.Errorf("a new StatefulSet leaves %v", left)
	}
	update := creation
	update.Before = set
	if left := claimsOfNewStatefulSets([]undo.Effect{update}, claims); len(left) > 0 {
		t.Errorf("an updated StatefulSet leaves %v", left)
	}
}
