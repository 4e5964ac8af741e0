package slice

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/address"
)

// newLargeShop returns a cluster whose namespace shop is large. There front calls web, which calls db.
func newLargeShop(t *testing.T) (*testCluster, *Slice) {
	c := newTestCluster(t)
	c.application("shop/front", "n1").calls("web:80")
	c.application("shop/web", "n2").calls("db:5432")
	c.application("shop/db", "n3").calls("other-0:80")
	c.application("shop/files", "n4").edit(func(spec *corev1.PodSpec) {
		claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "files"}
		spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}}
	})
	c.yaml(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: files, namespace: shop}}`)
	for i := range manyApplications {
		c.application(fmt.Sprint("shop/other-", i), "n5")
	}
	return c, c.around(Guess{Namespaces: []string{"shop"}, Names: []string{"web"}})
}

func TestEditInALargeNamespaceBringsOnlyWhatItsPodsHaveToDoWith(t *testing.T) {
	web := deployment("shop", "web")
	unwritten := Workload{Object: deployment("shop", "db"), Dialled: []address.Address{{Host: "other-0", Port: 80}}}
	for want, edited := range map[string]Workload{
		"":             {Object: web, Labels: map[string]string{"app": "web"}},
		"shop/other-1": {Object: web, Labels: map[string]string{"app": "other-1"}},
		"shop/other-2": {Object: web, Dialled: []address.Address{{Host: "other-2", Port: 80}}},
		"shop/files":   {Object: web, Claims: []string{"files"}},
	} {
		c, s := newLargeShop(t)
		f := &Footprint{WrittenIn: []string{"shop"}, Written: []kube.Ref{web}, Workloads: []Workload{edited, unwritten}}
		if widened := s.Widen(f); widened != (want != "") {
			t.Errorf("for %q, widened is %v", want, widened)
		}
		c.wantPlayed(s, kube.KindDeployment, "shop/front shop/web shop/db "+want)
	}
}

func TestAnyOtherWriteBringsAllOfALargeNamespace(t *testing.T) {
	web := deployment("shop", "web")
	for name, written := range map[string][]kube.Ref{
		"a pod that is not replaced": nil,
		"a new workload":             {web, deployment("shop", "new")},
		"a Service":                  {web, service("shop", "web")},
		"the Namespace":              {web, kube.KindNamespace.Named("", "shop")},
	} {
		c, s := newLargeShop(t)
		s.Widen(&Footprint{WrittenIn: []string{"shop"}, Written: written})
		if played := c.played(s, kube.KindDeployment).Len(); played != 4+manyApplications {
			t.Errorf("%s: %d Deployments are played", name, played)
		}
	}
}
