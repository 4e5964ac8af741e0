package operatorhost

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/memnet"
	"github.com/kubedry/kubedry/internal/twin/runner"
)

// fixture is a host on a virtual clock, with a parent that runs nothing. The test plays the programs.
type fixture struct {
	*testing.T
	host   *Host
	client *fake.Clientset
	// api is what the host serves to programs. answer is the API server behind it, and callAnswer the programs' answer.
	api        http.Handler
	answer     http.HandlerFunc
	callAnswer runner.Answer

	mu      sync.Mutex
	started []runner.Spec
	news    []runner.ProgramNews
	// busyPolls is for how many more polls the programs are at work. busyAt has the cluster time of each such poll.
	busyPolls int
	busyAt    []time.Time
	exits     []runner.Exit
	givenUp   int
}

func (f *fixture) Serve(_ tls.Certificate, api http.Handler) { f.api = api }
func (f *fixture) Deliver()                                  {}
func (f *fixture) Stop(runner.StopRequest)                   {}
func (f *fixture) UpdateVolumes(runner.VolumeUpdate)         {}
func (f *fixture) SetNetwork(runner.Network)                 {}

func (f *fixture) Call(context.Context, runner.Call) (runner.Answer, error) { return f.callAnswer, nil }

func (f *fixture) Start(spec runner.Spec) runner.StartResult {
	f.locked(func() { f.started = append(f.started, spec) })
	return runner.StartResult{}
}

func (f *fixture) Poll(time.Duration) (news runner.News) {
	f.locked(func() {
		news.Programs, f.news = f.news, nil
		if news.Busy = f.busyPolls > 0; news.Busy {
			f.busyPolls--
			f.busyAt = append(f.busyAt, time.Now())
		}
	})
	return news
}

func (f *fixture) locked(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

// run calls test with a host for the Deployment ops/operator, whose account may do anything.
func run(t *testing.T, test func(*fixture), objects ...runtime.Object) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		all, admin := []string{"*"}, metav1.ObjectMeta{Name: "admin"}
		objects = append(objects,
			&corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: apiService}},
			&rbacv1.ClusterRole{
				ObjectMeta: admin, Rules: []rbacv1.PolicyRule{{APIGroups: all, Resources: all, Verbs: all}},
			},
			&rbacv1.ClusterRoleBinding{
				ObjectMeta: admin, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "admin"},
				Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "ops", Name: "default"}},
			})
		f := &fixture{T: t, client: fake.NewClientset(objects...), answer: func(http.ResponseWriter, *http.Request) {}}
		factory := informers.NewSharedInformerFactory(f.client, 0)
		f.host = New(Options{
			Settings: operators.Settings{Requests: []operators.Request{{Namespace: "ops", Name: "operator"}}},
			Parent:   f, Client: f.client, Informers: factory,
			API: memnet.Transport(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				f.answer(w, r)
			})),
			Serving: func() bool { return true },
		})
		ctx, cancel := context.WithCancel(t.Context())
		defer time.Sleep(time.Minute) // this lets the host's goroutines end
		defer cancel()
		factory.Start(ctx.Done())
		factory.WaitForCacheSync(ctx.Done())
		if err := f.host.Begin(ctx); err != nil {
			t.Fatal(err)
		}
		test(f)
		for _, p := range f.programs() {
			p.cancel()
		}
	})
}

func (f *fixture) programs() (all []*Program) {
	f.host.locked(func() { all = append(all, f.host.programs...) })
	return all
}

// launch starts the program of a pod, whose token is the pod's name. It returns when the program is up.
func (f *fixture) launch(name string, madeUp ...string) *Program {
	f.Helper()
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "operator", Controller: new(true)}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "ops", Name: name, UID: types.UID(name), OwnerReferences: []metav1.OwnerReference{owner},
		},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: "manager"}}, RestartPolicy: corev1.RestartPolicyAlways,
		},
	}
	if !f.host.Adopts(pod, "manager") {
		f.Fatal("the pod is not adopted")
	}
	p := f.host.Launch(context.Background(), Launch{
		Pod: pod, Log: io.Discard, MadeUp: madeUp,
		Describe: func([]byte) (runner.Spec, error) { return runner.Spec{Token: name}, nil },
		OnExit:   func(exit runner.Exit) { f.locked(func() { f.exits = append(f.exits, exit) }) },
		OnGiveUp: func() { f.locked(func() { f.givenUp++ }) },
	})
	<-p.started
	f.request(name, http.MethodGet, "/api/v1/namespaces/ops")
	return p
}

// request makes a request as the program of a pod.
func (f *fixture) request(pod, method, path string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, path, strings.NewReader("{}"))
	request.Header.Set("Authorization", "Bearer "+pod)
	response := httptest.NewRecorder()
	f.api.ServeHTTP(response, request)
	return response
}

// report has the parent tell of the latest process, and returns when the host has acted on that.
func (f *fixture) report(news runner.ProgramNews) {
	f.locked(func() {
		news.ID = f.started[len(f.started)-1].ID
		f.news = append(f.news, news)
	})
	f.host.traffic.stir()
	time.Sleep(time.Minute)
}

func (f *fixture) activity() operators.Activity { return f.host.Activities()[0] }
