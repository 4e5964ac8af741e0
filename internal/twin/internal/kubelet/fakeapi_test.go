package kubelet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/kubernetes/pkg/apis/core"
	corev1defaults "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/pkg/printers"
	"k8s.io/kubernetes/pkg/printers/internalversion"
)

// fakeAPI adds to a fake clientset the little of an API server that a kubelet relies on: UIDs, resource versions,
// generations, the defaults of pods and their graceful deletion. It also records what kubectl would have shown.
type fakeAPI struct {
	clienttesting.ObjectTracker
	client *fake.Clientset
	// version is the latest resource version. The clientset's own lock guards it.
	version int
	// podWritten is raised whenever a pod is written or deleted.
	podWritten signal

	mu sync.Mutex
	// rows has, by pod name, each row that "kubectl get pods --watch" would have printed.
	rows map[string][]string
	// refuse, if set, is asked about each request, and fails it by returning an error.
	refuse func(clienttesting.Action) error
}

// gone is the last row of a pod that has been removed from the API.
const gone = "gone"

func newFakeAPI() *fakeAPI {
	client := fake.NewSimpleClientset()
	api := &fakeAPI{ObjectTracker: client.Tracker(), client: client, podWritten: newSignal()}
	api.rows = map[string][]string{}
	react := clienttesting.ObjectReaction(api)
	client.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		api.mu.Lock()
		refuse := api.refuse
		api.mu.Unlock()
		if refuse != nil {
			if err := refuse(action); err != nil {
				return true, nil, err
			}
		}
		return react(action)
	})
	return api
}

func (a *fakeAPI) setRefusal(refuse func(clienttesting.Action) error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.refuse = refuse
}

func (a *fakeAPI) setNextVersion(object metav1.Object) {
	a.version++
	object.SetResourceVersion(strconv.Itoa(a.version))
}

func (a *fakeAPI) Create(r schema.GroupVersionResource, o runtime.Object, ns string, _ ...metav1.CreateOptions) error {
	object := o.(metav1.Object)
	a.setNextVersion(object)
	object.SetUID(types.UID("uid-" + object.GetResourceVersion()))
	object.SetGeneration(1)
	if object.GetCreationTimestamp().Time.IsZero() {
		object.SetCreationTimestamp(metav1.Now())
	}
	if pod, ok := o.(*corev1.Pod); ok {
		corev1defaults.SetObjectDefaults_Pod(pod)
		pod.Status.Phase = cmp.Or(pod.Status.Phase, corev1.PodPending)
	}
	if event, ok := o.(*corev1.Event); ok {
		// A recorder names events by the time, which is the same for many under a virtual clock.
		event.Name = fmt.Sprintf("event-%06d", a.version)
	}
	if err := a.ObjectTracker.Create(r, o, ns); err != nil {
		return err
	}
	a.record(o)
	return nil
}

func (a *fakeAPI) Update(r schema.GroupVersionResource, o runtime.Object, ns string, _ ...metav1.UpdateOptions) error {
	object := o.(metav1.Object)
	old, err := a.Get(r, ns, object.GetName())
	if err != nil {
		return err
	}
	if was, ok := old.(*corev1.Pod); ok && was.ResourceVersion != object.GetResourceVersion() {
		return apierrors.NewConflict(r.GroupResource(), was.Name, errors.New("the pod has been modified"))
	}
	a.setNextVersion(object)
	if pod, ok := o.(*corev1.Pod); ok && !equality.Semantic.DeepEqual(pod.Spec, old.(*corev1.Pod).Spec) {
		pod.Generation++
	}
	a.record(o)
	return a.ObjectTracker.Update(r, o, ns)
}

func (a *fakeAPI) Patch(r schema.GroupVersionResource, o runtime.Object, ns string, _ ...metav1.PatchOptions) error {
	return a.Update(r, o, ns)
}

// Delete only marks a pod as terminating, unless the grace period is zero.
func (a *fakeAPI) Delete(r schema.GroupVersionResource, ns, name string, options ...metav1.DeleteOptions) error {
	object, err := a.Get(r, ns, name)
	if err != nil {
		return err
	}
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return a.ObjectTracker.Delete(r, ns, name)
	}
	grace := cmp.Or(options[0].GracePeriodSeconds, pod.Spec.TerminationGracePeriodSeconds, new(int64(30)))
	if *grace == 0 {
		a.addRow(name, gone)
		return a.ObjectTracker.Delete(r, ns, name)
	}
	pod.DeletionGracePeriodSeconds = grace
	pod.DeletionTimestamp = &metav1.Time{Time: time.Now().Add(time.Duration(*grace) * time.Second)}
	pod.Generation++
	return a.Update(r, pod, ns)
}

func (a *fakeAPI) record(o runtime.Object) {
	if pod, ok := o.(*corev1.Pod); ok {
		a.addRow(pod.Name, kubectlRow(pod))
	}
}

func (a *fakeAPI) addRow(pod, row string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if rows := a.rows[pod]; len(rows) == 0 || rows[len(rows)-1] != row {
		a.rows[pod] = append(rows, row)
	}
	a.podWritten.raise()
}

func (a *fakeAPI) rowsOf(pod string) []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.rows[pod])
}

var tableGenerator = printers.NewTableGenerator().With(internalversion.AddHandlers)

// kubectlRow returns a pod's READY, STATUS and RESTARTS columns, such as "1/1 Running 0".
func kubectlRow(pod *corev1.Pod) string {
	var internal core.Pod
	if err := corev1defaults.Convert_v1_Pod_To_core_Pod(pod.DeepCopy(), &internal, nil); err != nil {
		return err.Error()
	}
	table, err := tableGenerator.GenerateTable(&internal, printers.GenerateOptions{})
	if err != nil {
		return err.Error()
	}
	cells := table.Rows[0].Cells
	restarts, _, _ := strings.Cut(cells[3].(string), " ")
	return fmt.Sprint(cells[1], " ", cells[2], " ", restarts)
}
