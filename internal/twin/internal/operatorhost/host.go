package operatorhost

import (
	"context"
	"crypto/tls"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/kube/rbac"
	"github.com/kubedry/kubedry/internal/twin/runner"
)

// Options is all that a Host uses of a twin.
type Options struct {
	Settings operators.Settings
	Parent   Parent
	// API is the way to the API server for clients that must authenticate. Serving reports whether that is up.
	API     http.RoundTripper
	Serving func() bool
	// Client is the administrator's.
	Client kubernetes.Interface
	// Informers must be started by the caller after New returns.
	Informers     informers.SharedInformerFactory
	ClusterDomain string
	// Lab is set if people will use the twin, and RealTime if it runs on the wall clock.
	Lab, RealTime bool
	// Abort ends the twin with an error for the user.
	Abort func(error)
}

// Parent is the twin's parent process, which has a runner.Runner. The twin's clock stands still during each call but
// Call, and what operators have sent is delivered meanwhile.
type Parent interface {
	// Serve passes the operators' requests to api from now on.
	Serve(certificate tls.Certificate, api http.Handler)
	// Deliver passes on what operators have sent, and the answers to Call.
	Deliver()

	Start(runner.Spec) runner.StartResult
	Stop(runner.StopRequest)
	UpdateVolumes(runner.VolumeUpdate)
	SetNetwork(runner.Network)
	Poll(watch time.Duration) runner.News
	// Call returns early if ctx ends.
	Call(ctx context.Context, call runner.Call) (runner.Answer, error)
}

// Interceptor returns the transport for the requests of a workload's program, which must pass them on to next.
type Interceptor func(workload kube.Ref, next http.RoundTripper) http.RoundTripper

// Host runs the real programs of a twin. A nil Host runs none.
type Host struct {
	Options
	permissions rbac.Permissions
	traffic     traffic
	// ca is the certificate of the operators' way to the API, in PEM. It is set when begun is closed.
	ca    []byte
	begun chan struct{}
	// stale wakes the goroutine that keeps volumes and Services up to date.
	stale chan struct{}

	mu sync.Mutex
	// changed is set once the source has been loaded, so that all which follows is a change.
	changed   bool
	workloads map[kube.Ref]*workload
	// programs has the programs that have been launched and have not ended.
	programs  []*Program
	lastID    runner.ID
	leases    map[kube.Ref]*lease
	intercept Interceptor
}

// New returns a host with no programs. Those that are launched wait until Begin is called.
func New(o Options) *Host {
	h := &Host{
		Options:     o,
		permissions: rbac.NewPermissions(o.Informers),
		traffic:     traffic{wake: make(chan struct{}, 1)},
		begun:       make(chan struct{}),
		stale:       make(chan struct{}, 1),
		workloads:   map[kube.Ref]*workload{},
		leases:      map[kube.Ref]*lease{},
	}
	h.watchSurroundings()
	return h
}

// Begin starts the programs of the copied pods, and returns when they have come up or been given up.
func (h *Host) Begin(ctx context.Context) error {
	if h == nil {
		return nil
	}
	certificate, err := h.newCertificate(ctx)
	if err != nil {
		return err
	}
	h.Parent.Serve(certificate, http.HandlerFunc(h.serveAPI))
	go h.pace(ctx)
	go h.keepSurroundings(ctx)
	close(h.begun)
	h.Await(ctx, 0)
	return nil
}

// Runs reports whether the real program of a pod's main container is to run.
func (h *Host) Runs(pod *corev1.Pod) bool {
	if h == nil {
		return false
	}
	ref := kube.WorkloadOf(pod)
	h.mu.Lock()
	defer h.mu.Unlock()
	if known := h.workloads[ref]; known != nil {
		return known.givenUp.IsZero()
	}
	_, requested := h.Settings.RequestFor(ref)
	return requested
}

// Adopts reports whether a container that is starting is to have its real program. In a lab with Settings.Auto it is
// here that an operator is recognised.
func (h *Host) Adopts(pod *corev1.Pod, container string) bool {
	if h == nil || operators.MainContainer(pod).Name != container {
		return false
	}
	ref := kube.WorkloadOf(pod)
	request, wanted := h.Settings.RequestFor(ref)
	if !wanted && h.Settings.Auto && h.Lab {
		request = operators.Request{Namespace: ref.Namespace, Name: ref.Name, Picked: true}
		isOperator := operators.HasOperatorRights(h.permissions, ref, &pod.Spec) || h.servesWebhook(pod)
		wanted = isOperator && !ref.Is(kube.KindJob, kube.KindDaemonSet)
	}
	h.mu.Lock()
	if wanted && h.workloads[ref] == nil {
		h.workloads[ref] = newWorkload(ref, request)
	}
	h.mu.Unlock()
	return h.Runs(pod)
}

// SourceLoaded says that all which follows is a change.
func (h *Host) SourceLoaded() {
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.changed = true
	for _, w := range h.workloads {
		w.beginChange()
	}
}

// Intercept has all later requests of the programs go through intercept.
func (h *Host) Intercept(intercept Interceptor) {
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.intercept = intercept
}

// Activities returns what each workload's program has done, in order. Nothing in it is masked.
func (h *Host) Activities() []operators.Activity {
	if h == nil {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	var all []operators.Activity
	for _, ref := range slices.SortedFunc(maps.Keys(h.workloads), kube.Ref.Compare) {
		w := h.workloads[ref]
		activity := w.activity(h.permissions)
		activity.Wait, activity.Running = h.Settings.Wait, len(h.programsOf(w))
		for _, p := range h.programsOf(w) {
			activity.FirstPassWithin = max(activity.FirstPassWithin, p.firstPassWithin())
		}
		all = append(all, activity)
	}
	return all
}

// programsOf returns the programs of a workload. The caller holds the lock.
func (h *Host) programsOf(w *workload) []*Program {
	return kube.Filter(h.programs, func(p *Program) bool { return p.workload == w })
}

// find returns the first program that matches, or nil. It calls matches with the lock held.
func (h *Host) find(matches func(*Program) bool) *Program {
	h.mu.Lock()
	defer h.mu.Unlock()
	if i := slices.IndexFunc(h.programs, matches); i >= 0 {
		return h.programs[i]
	}
	return nil
}

// locked calls do with the lock held.
func (h *Host) locked(do func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	do()
}

// raise leaves a signal on a channel that has room for one.
func raise(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
