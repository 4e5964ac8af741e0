package traffic

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/analysis/observe"
)

func TestTryAllFindsTheSameEdgesInAnyNumberOfParts(t *testing.T) {
	const callers = 7
	var objects []metav1.Object
	for i := range callers {
		caller := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: fmt.Sprint("team-", i), Name: "web"}}
		caller.Spec.Replicas = new(int32(1))
		url := fmt.Sprintf("postgres://db.team-%d.svc:5432", (i+1)%callers)
		caller.Spec.Template.Spec.Containers = []corev1.Container{{
			Name: "app",
			Env:  []corev1.EnvVar{{Name: "DB_URL", Value: url}},
		}}
		objects = append(objects, caller)
	}
	state := observe.NewState(time.Unix(0, 0), slices.Values(objects))
	want := tryAllInParts(state, Options{}, 1)
	if len(want) != callers {
		t.Fatalf("got the edges %+v, want one for each missing Service", want)
	}
	for _, parts := range []int{2, 3, 2 * callers} {
		if got := tryAllInParts(state, Options{}, parts); !reflect.DeepEqual(got, want) {
			t.Errorf("%d parts gave %+v, want %+v", parts, got, want)
		}
	}
}
