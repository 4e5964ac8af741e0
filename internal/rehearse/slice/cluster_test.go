package slice

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin"
)

var taken = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// testCluster builds a copy. It starts with the nodes n0 to n19, and with enough pods elsewhere to be worth slicing.
type testCluster struct {
	*testing.T
	values []snapshot.Value
	config twin.Config
}

func newTestCluster(t *testing.T) *testCluster {
	c := &testCluster{T: t}
	for i := range 20 {
		c.node(fmt.Sprint("n", i))
	}
	// This is always played, and so is the example of a pod of the default scheduler.
	c.application("bulk/rolling", "n0").deployment.Status.UpdatedReplicas = 0
	c.application("bulk/filler", slices.Repeat([]string{"n18", "n19"}, MinPods)...)
	return c
}

func (c *testCluster) add(value snapshot.Value) {
	if namespace := value.GetNamespace(); namespace != "" && c.find(kube.KindNamespace.Named("", namespace)) == nil {
		c.add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
	}
	if value.GetObjectKind().GroupVersionKind().Empty() {
		snapshot.NewObject(value)
	}
	c.values = append(c.values, value)
}

func (c *testCluster) find(ref kube.Ref) snapshot.Value {
	for _, value := range c.values {
		if snapshot.TypeOf(value).GroupKind().Of(value) == ref {
			return value
		}
	}
	return nil
}

func (c *testCluster) yaml(text string) {
	file, err := manifest.Decode("test.yaml", []byte(text))
	if err != nil {
		c.Fatal(err)
	}
	for _, object := range file.Objects {
		c.add(object)
	}
}

func (c *testCluster) node(name string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}}}
	node.Status.Allocatable = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100")}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	c.add(node)
	return node
}

// testApplication is a Deployment with its pods.
type testApplication struct {
	deployment *appsv1.Deployment
	pods       []*corev1.Pod
}

// application adds a Deployment NAMESPACE/NAME with a ReplicaSet, a Service, and a ready pod on each of some nodes.
func (c *testCluster) application(path string, nodes ...string) testApplication {
	namespace, name, _ := strings.Cut(path, "/")
	meta := metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app": name}}
	container := corev1.Container{Name: "app", Image: name}
	container.Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}
	spec := corev1.PodSpec{Containers: []corev1.Container{container}}

	replicas := int32(len(nodes))
	a := testApplication{deployment: &appsv1.Deployment{ObjectMeta: meta}}
	a.deployment.Spec.Replicas = &replicas
	a.deployment.Spec.Template = corev1.PodTemplateSpec{ObjectMeta: meta, Spec: spec}
	a.deployment.Status = appsv1.DeploymentStatus{
		Replicas: replicas, UpdatedReplicas: replicas, AvailableReplicas: replicas,
	}
	c.add(a.deployment)
	c.add(&corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{Selector: meta.Labels}})
	set := &appsv1.ReplicaSet{ObjectMeta: ownedBy(a.deployment, name+"-1")}
	c.add(set)
	for i, node := range nodes {
		a.pods = append(a.pods, c.pod(set, fmt.Sprint(name, "-", i), node, spec))
	}
	return a
}

func (c *testCluster) pod(owner snapshot.Value, name, node string, spec corev1.PodSpec) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: ownedBy(owner, name), Spec: *spec.DeepCopy()}
	pod.Spec.NodeName, pod.Status.Phase = node, corev1.PodRunning
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	c.add(pod)
	return pod
}

// daemonSet adds a DaemonSet with a pod on each of the nodes n0 to n19.
func (c *testCluster) daemonSet(namespace, name string) {
	daemonSet := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	c.add(daemonSet)
	for i := range 20 {
		c.pod(daemonSet, fmt.Sprint(name, "-", i), fmt.Sprint("n", i), corev1.PodSpec{})
	}
}

func ownedBy(owner snapshot.Value, name string) metav1.ObjectMeta {
	reference := metav1.NewControllerRef(owner, owner.GetObjectKind().GroupVersionKind())
	return metav1.ObjectMeta{
		Namespace: owner.GetNamespace(), Name: name, Labels: owner.GetLabels(),
		OwnerReferences: []metav1.OwnerReference{*reference},
	}
}

// edit changes the template and each pod alike.
func (a testApplication) edit(change func(*corev1.PodSpec)) {
	change(&a.deployment.Spec.Template.Spec)
	for _, pod := range a.pods {
		change(&pod.Spec)
	}
}

func (a testApplication) calls(host string) {
	a.edit(func(spec *corev1.PodSpec) {
		variable := corev1.EnvVar{Name: fmt.Sprint("URL_", len(spec.Containers[0].Env)), Value: "http://" + host}
		spec.Containers[0].Env = append(spec.Containers[0].Env, variable)
	})
}

func (c *testCluster) copy() *snapshot.Snapshot {
	copied := &snapshot.Snapshot{Taken: taken}
	for _, value := range c.values {
		item, err := json.Marshal(value)
		if err != nil {
			c.Fatal(err)
		}
		itemType := snapshot.TypeOf(value)
		i := slices.IndexFunc(copied.Lists, func(list snapshot.List) bool { return list.Type == itemType })
		if i < 0 {
			i, copied.Lists = len(copied.Lists), append(copied.Lists, snapshot.List{Type: itemType})
		}
		copied.Lists[i].Items = append(copied.Lists[i].Items, item)
	}
	return copied
}

func (c *testCluster) around(guess Guess) *Slice {
	c.config.Source.Copy = c.copy()
	return new(Slicer).Around(c.config, guess)
}

// played returns the NAMESPACE/NAME of the objects of one kind that the twin of a slice gets, outside bulk.
func (c *testCluster) played(s *Slice, kind kube.Kind) sets.Set[string] {
	c.Helper()
	if s.IsWhole() {
		c.Fatal("the whole cluster is played, because ", s.wholeBecause)
	}
	objects, err := s.Cut(c.config).Source.Copy.Objects()
	if err != nil {
		c.Fatal(err)
	}
	paths := sets.New[string]()
	for _, o := range objects {
		if ref := o.Ref(); ref.Is(kind) && ref.Namespace != "bulk" {
			paths.Insert(ref.Path())
		}
	}
	return paths
}

// wantPlayed fails unless exactly these objects of a kind are played. The paths are separated by spaces.
func (c *testCluster) wantPlayed(s *Slice, kind kube.Kind, want string) {
	c.Helper()
	if got := c.played(s, kind); !got.Equal(sets.New(strings.Fields(want)...)) {
		c.Errorf("the slice has the %ss %v, want %s", kind.Kind, sets.List(got), want)
	}
}

func (c *testCluster) wantWhole(s *Slice, because string) {
	c.Helper()
	if !s.IsWhole() || !strings.Contains(s.wholeBecause, because) {
		c.Errorf("whole: %v, because %q; want it whole because %q", s.IsWhole(), s.wholeBecause, because)
	}
}

func deployment(namespace, name string) kube.Ref { return kube.KindDeployment.Named(namespace, name) }
func service(namespace, name string) kube.Ref    { return kube.KindService.Named(namespace, name) }
