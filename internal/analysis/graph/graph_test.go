package graph

import (
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func configMap(name string, owners ...types.UID) observe.Item {
	object := &metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name)}
	for _, owner := range owners {
		object.OwnerReferences = append(object.OwnerReferences, metav1.OwnerReference{UID: owner})
	}
	return observe.Item{Ref: kube.KindConfigMap.Of(object), Resource: corev1.Resource("configmaps"), Object: object}
}

func TestCascade(t *testing.T) {
	items := []observe.Item{
		configMap("deleted"), configMap("kept"),
		configMap("child", "deleted"), configMap("sibling", "deleted"),
		configMap("ring-a", "ring-b"), configMap("ring-b", "ring-a"),
	}
	deleted := sets.New("deleted")
	cascade := NewCascade(items, func(object kube.Ref) bool { return deleted.Has(object.Name) })
	for _, test := range []struct {
		owners []types.UID
		took   bool
	}{
		{nil, false},
		{[]types.UID{"child"}, true},
		{[]types.UID{"child", "sibling"}, true},
		{[]types.UID{"kept", "child"}, true},
		{[]types.UID{"child", "unknown"}, true},
		{[]types.UID{"kept"}, false},
		{[]types.UID{"ring-a"}, false},
	} {
		item := configMap("item", test.owners...)
		origin, took := cascade.Took(item)
		if took != test.took || took && origin.Name != "deleted" {
			t.Errorf("owners %v: Took is %t by %v", test.owners, took, origin)
		}
	}

	deleted.Insert("shop")
	if origin, _ := cascade.Took(configMap("item")); origin != kube.KindNamespace.Named("", "shop") {
		t.Errorf("got %v, want the namespace", origin)
	}
}

func TestReach(t *testing.T) {
	deployment := func(name, secret string) *appsv1.Deployment {
		d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
		d.Spec.Template.Labels = map[string]string{"app": name}
		d.Spec.Template.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: secret}}
		return d
	}
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
	service.Spec.Selector = map[string]string{"app": "web"}
	objects := []metav1.Object{deployment("web", "login"), deployment("api", "other"), service}
	state := observe.NewState(time.Now(), slices.Values(objects))
	reachOf := func(written kube.Ref) *Reach {
		return NewReach([]report.Change{{Object: written}}, state, state, &observe.History{})
	}
	web, api := kube.KindDeployment.Named("shop", "web"), kube.KindDeployment.Named("shop", "api")

	secret := kube.KindSecret.Named("shop", "login")
	reach := reachOf(secret)
	if got := reach.Affected(); !got.Equal(sets.New(secret, web, kube.KindService.Of(service))) {
		t.Errorf("a Secret affects %v", got)
	}
	if !reach.MayBlock(api, nil) || reach.MayBlock(kube.KindCronJob.Named("other", "backup"), nil) {
		t.Error("a Secret may block the pods of its namespace, and no others")
	}
	if reach.MayBlockAll(nil) || !reach.MayBlockAll(sets.New(api)) {
		t.Error("a Secret may block all pods only if a webhook runs in its namespace")
	}
	if !reachOf(kube.KindResourceQuota.Named("shop", "small")).Affected().HasAll(web, api) {
		t.Error("a ResourceQuota affects its whole namespace")
	}
}
