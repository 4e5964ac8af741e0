package plan

import (
	"net/http"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/textfmt"
)

func named(name string, owners ...types.UID) metav1.ObjectMeta {
	metadata := metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name)}
	for _, owner := range owners {
		metadata.OwnerReferences = append(metadata.OwnerReferences, metav1.OwnerReference{UID: owner})
	}
	return metadata
}

func claim(name string) snapshot.Object {
	return snapshot.NewObject(&corev1.PersistentVolumeClaim{ObjectMeta: named(name)})
}

func secret(name string, owners ...types.UID) snapshot.Object {
	return snapshot.NewObject(&corev1.Secret{ObjectMeta: named(name, owners...)})
}

func volume(claim string, policy corev1.PersistentVolumeReclaimPolicy) snapshot.Object {
	return snapshot.NewObject(&corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: "of-" + claim},
		Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeReclaimPolicy: policy,
			ClaimRef:                      &corev1.ObjectReference{Namespace: "shop", Name: claim},
		},
	})
}

// deletionOf returns a plan that deletes an object whose UID is its name.
func deletionOf(t *testing.T, object kube.Ref, options string) Plan {
	edit := Edit{Target: Target{Object: object}, Before: parse(t, "metadata: {uid: "+object.Name+"}")}
	return Plan{Steps: []Step{{Edit: edit, Method: http.MethodDelete, Body: []byte(options)}}}
}

// namesOf marks with a star the dependents that a controller would make again.
func namesOf(dependents []Dependent) []string {
	return textfmt.Each(dependents, func(d Dependent) string {
		if d.ControllerMade {
			return d.Object.Name + "*"
		}
		return d.Object.Name
	})
}

func TestDependents(t *testing.T) {
	objects := []snapshot.Object{
		secret("grandchild", "child"), secret("child", "owner"), secret("owner"), secret("shared", "owner", "other"),
		snapshot.NewObject(&corev1.ServiceAccount{ObjectMeta: named("default")}),
	}
	owner := kube.KindSecret.Named("shop", "owner")
	wantEqual(t, namesOf(deletionOf(t, owner, "{}").Dependents(objects)), "child", "grandchild")
	wantEqual(t, namesOf(deletionOf(t, owner, `{"propagationPolicy":"Orphan"}`).Dependents(objects)))
	wantEqual(t, namesOf(deletionOf(t, kube.KindNamespace.Named("", "shop"), "{}").Dependents(objects)),
		"grandchild", "child", "owner", "shared", "default*")
}

func TestScaleDownTakesClaimsAlong(t *testing.T) {
	scale := Edit{
		Target: target(kube.KindStatefulSet, "db"),
		Before: parse(t, "spec: {replicas: 3}"),
		After:  parse(t, "spec: {replicas: 1}"),
	}
	scale.Subresource = "scale"
	for policy, want := range map[appsv1.PersistentVolumeClaimRetentionPolicyType][]string{
		"Retain": nil,
		"Delete": {"data-db-2", "data-db-3"},
	} {
		retention := &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: policy}
		set := snapshot.NewObject(&appsv1.StatefulSet{ObjectMeta: named("db"), Spec: appsv1.StatefulSetSpec{
			Replicas:                             new(int32(3)),
			Ordinals:                             &appsv1.StatefulSetOrdinals{Start: 1},
			VolumeClaimTemplates:                 []corev1.PersistentVolumeClaim{{ObjectMeta: named("data")}},
			PersistentVolumeClaimRetentionPolicy: retention,
		}})
		objects := []snapshot.Object{
			set, claim("data-db-1"), claim("data-db-2"), claim("data-db-3"), claim("data-db-4"), claim("data-db-x-2"),
		}
		wantEqual(t, namesOf(Plan{Steps: []Step{{Edit: scale}}}.Dependents(objects)), want...)
	}
}

func TestImpactShowsOnlyWhatIsNewAndMatters(t *testing.T) {
	p := deletionOf(t, kube.KindPersistentVolumeClaim.Named("shop", "data"), "")
	shown := p.Impact([]snapshot.Object{claim("data"), volume("data", "Retain"), volume("other", "Retain")})

	web := &appsv1.Deployment{ObjectMeta: named("web")}
	mount := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}
	web.Spec.Template.Spec.Volumes = []corev1.Volume{{VolumeSource: mount}}
	now := p.Impact([]snapshot.Object{
		claim("data"), claim("unrelated"), volume("data", "Delete"), volume("other", "Delete"),
		secret("owned", "data"), snapshot.NewObject(web),
	})
	wantEqual(t, now.NewSince(shown),
		"Deployment shop/web uses PersistentVolumeClaim shop/data, which would be deleted",
		"PersistentVolume of-data holds the data of PersistentVolumeClaim shop/data, and has the reclaim policy Delete",
		"Secret shop/owned would be deleted too")
}
