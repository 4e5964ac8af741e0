package plan

import (
	"net/http"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
)

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name)}
}

func claim(name string) snapshot.Object {
	return snapshot.NewObject(&corev1.PersistentVolumeClaim{ObjectMeta: named(name)})
}

func volume(claim string, policy corev1.PersistentVolumeReclaimPolicy) snapshot.Object {
	return snapshot.NewObject(&corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: "of-" + claim},
		Spec:       corev1.PersistentVolumeSpec{PersistentVolumeReclaimPolicy: policy, ClaimRef: &corev1.ObjectReference{Namespace: "shop", Name: claim}},
	})
}

func TestScaleDownTakesClaimsAlong(t *testing.T) {
	scale := target("apps", "StatefulSet", "db")
	scale.Subresource = "scale"
	p := Plan{Steps: []Step{{Edit: Edit{Target: scale, Before: parse(t, "spec: {replicas: 3}"), After: parse(t, "spec: {replicas: 1}")}}}}
	for policy, want := range map[appsv1.PersistentVolumeClaimRetentionPolicyType][]string{"Retain": nil, "Delete": {"data-db-2", "data-db-3"}} {
		set := snapshot.NewObject(&appsv1.StatefulSet{ObjectMeta: named("db"), Spec: appsv1.StatefulSetSpec{
			Replicas: new(int32(3)), Ordinals: &appsv1.StatefulSetOrdinals{Start: 1},
			VolumeClaimTemplates:                 []corev1.PersistentVolumeClaim{{ObjectMeta: named("data")}},
			PersistentVolumeClaimRetentionPolicy: &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: policy},
		}})
		var got []string
		for _, d := range p.Dependents([]snapshot.Object{set, claim("data-db-1"), claim("data-db-2"), claim("data-db-3"), claim("data-db-4"), claim("data-db-x-2")}) {
			got = append(got, d.Object.Name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("with whenScaled %s: got %v, want %v", policy, got, want)
		}
	}
}

func TestImpactShowsOnlyWhatIsNewAndMatters(t *testing.T) {
	p := Plan{Steps: []Step{{Method: http.MethodDelete, Edit: Edit{Target: target("", "PersistentVolumeClaim", "data"), Before: parse(t, "metadata: {uid: data}")}}}}
	shown := p.Impact([]snapshot.Object{claim("data"), volume("data", "Retain"), volume("other", "Retain")})

	owned := &corev1.Secret{ObjectMeta: named("owned")}
	owned.OwnerReferences = []metav1.OwnerReference{{UID: "data"}}
	user := &appsv1.Deployment{ObjectMeta: named("web")}
	user.Spec.Template.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	now := p.Impact([]snapshot.Object{
		claim("data"), claim("unrelated"), volume("data", "Delete"), volume("other", "Delete"), snapshot.NewObject(owned), snapshot.NewObject(user),
	})

	want := []string{
		"Deployment shop/web uses PersistentVolumeClaim shop/data, which would be deleted",
		"PersistentVolume of-data holds the data of PersistentVolumeClaim shop/data, and has the reclaim policy Delete",
		"Secret shop/owned would be deleted too",
	}
	if got := now.NewSince(shown); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
