package graph

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
)

func TestControlsFollowsOnlyControllers(t *testing.T) {
	owned := func(name string, owner types.UID, controller bool) observe.Item {
		owners := []metav1.OwnerReference{{UID: owner, Controller: &controller}}
		return observe.Item{
			Ref:    kube.KindConfigMap.Named("shop", name),
			Object: &metav1.ObjectMeta{UID: types.UID(name), OwnerReferences: owners},
		}
	}
	root := owned("root", "missing", true)
	items := []observe.Item{
		root,
		owned("child", "root", true),
		owned("grandchild", "child", true),
		owned("attached", "root", false),
		owned("child-of-attached", "attached", true),
		owned("ring-a", "ring-b", true),
		owned("ring-b", "ring-a", true),
	}
	cascade := NewCascade(items, func(kube.Ref) bool { return false })
	for _, item := range items {
		want := item.Ref.Name == "child" || item.Ref.Name == "grandchild"
		if got := cascade.Controls(root.Ref, item); got != want {
			t.Errorf("Controls(root, %s) = %t, want %t", item.Ref.Name, got, want)
		}
	}
}
