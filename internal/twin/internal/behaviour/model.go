// Package behaviour predicts what the API cannot show: whether an image exists, what a container does once it has
// started, and which sysctls a kubelet allows. It trusts the assumptions file first, then what the pods of the source
// cluster were seen to do, then the image's registry, and then its defaults.
package behaviour

import (
	"cmp"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/assumptions"
	"github.com/kubedry/kubedry/internal/twin/internal/assumed"
)

// What a container does when nothing is known about it.
const (
	defaultShutdown = 200 * time.Millisecond
	defaultInitTime = time.Second
	defaultJobTime  = 5 * time.Second
	// IdleMilliCPU is what a container uses that has no work.
	IdleMilliCPU = 1
	idleMemory   = 4 << 20
)

// Prediction is what one run of a container will do.
type Prediction struct {
	// Startup is how long it takes to listen and pass its probes.
	Startup time.Duration
	// WarmUp is how long it takes to pass its readiness probe, if that is longer.
	WarmUp time.Duration
	// Unready, if set, is what its readiness probe says for ever.
	Unready string
	// Shutdown is how long it takes to exit after SIGTERM.
	Shutdown time.Duration
	// MilliCPU and Memory (in bytes) are what it would use without limits.
	MilliCPU, Memory int64
	// Load, if set, takes the place of MilliCPU.
	Load Load
	// Exit is nil if it runs until it is stopped. ExitReason is set if the exit code does not imply it.
	Exit       *assumptions.Exit
	ExitReason string

	// Open is set if nothing that is trusted more than its own script says how it ends. OpenShutdown
	// and OpenCPU are set if nothing says so of those two.
	ScriptDecides, ScriptDecidesShutdown, ScriptDecidesCPU bool
	// Proven, if set, is a container of the same workload that did well in the source with the same command.
	Precedent *corev1.Container
}

// Part is a container of a workload, in whichever of its pods.
type WorkloadContainer struct {
	Lineage   kube.Ref
	Container string
}

func (s *Source) keyOf(pod *corev1.Pod, container string) WorkloadContainer {
	return WorkloadContainer{s.Jobs.Lineage(pod), container}
}

// Load is work that the ready pods of a workload share among them.
type Load struct {
	WorkloadContainer
	MilliCPU int64
}

// Model answers the simulated nodes' questions, and notes in its Ledger what
// each answer rested on: the file, what was seen, the registry, or a default.
type Model struct {
	file      assumptions.File
	assumed   *assumed.Log
	used      sync.Map // the patterns that have matched
	seen      observations
	images    images
	templates sync.Map // for each added node, the one that it is like
}

// NewModel returns an oracle that trusts file first.
func NewModel(file assumptions.File, log *assumed.Log) *Model {
	return &Model{file: file, assumed: log}
}

func (m *Model) uses(pattern, name string) bool {
	ok := assumptions.Matches(pattern, name)
	if ok {
		m.used.Store(pattern, true)
	}
	return ok
}

// NoteUnused notes the file's patterns that have matched nothing so far. A
// misspelt one would otherwise leave the default in force without a word.
func (m *Model) NoteUnused() {
	note := func(pattern string) {
		if _, used := m.used.Load(pattern); !used {
			m.assumed.Note("These patterns in the assumptions file matched nothing", pattern)
		}
	}
	for _, rule := range m.file.Images {
		note(rule.Match)
	}
	for _, rule := range m.file.Nodes {
		note(rule.Match)
	}
}

func (m *Model) rule(image string) (assumptions.ImageRule, bool) {
	for _, rule := range m.file.Images {
		if m.uses(rule.Match, image) {
			return rule, true
		}
	}
	return assumptions.ImageRule{}, false
}

// Predict says what c, one of pod's containers, will do when it is started on a platform.
func (m *Model) Predict(pod *corev1.Pod, c *corev1.Container, platform string) Prediction {
	b := Prediction{Shutdown: defaultShutdown, MilliCPU: IdleMilliCPU, Memory: idleMemory, ScriptDecidesShutdown: true, ScriptDecidesCPU: true}
	b.Precedent, b.ScriptDecides = m.seen.findPrecedent(pod, c)
	work, ends := runsToCompletion(pod, c)
	if h, ok := m.seen.profiles[m.seen.keyOf(pod, c.Name)]; ok {
		if !m.seen.pods.Has(pod.UID) {
			m.assumed.Note("New pods of these workloads take the time and the resources that their present ones were seen to", m.seen.Jobs.Lineage(pod).String())
		}
		h.applyTo(&b, pod)
		work = cmp.Or(h.work, work)
	}
	if f := m.failureOf(pod, c); f != nil {
		b.Exit, b.ExitReason, b.Unready, ends = f.exit, f.reason, f.unready, ends && !f.hangs
		b.ScriptDecides = false
	}
	if rule, ok := m.rule(c.Image); ok {
		applyRule(rule, &b)
		m.assumed.Note("These images behave as the assumptions file says", c.Image)
	} else if m.describeRun(c.Image, platform).WrongArchitecture {
		b.Exit, b.ExitReason = &assumptions.Exit{Code: 255}, ""
	}
	if b.ScriptDecides = b.ScriptDecides && b.Exit == nil; ends && b.Exit == nil {
		b.Exit = &assumptions.Exit{After: metav1.Duration{Duration: b.Startup + work}}
	}
	return b
}

func applyRule(r assumptions.ImageRule, b *Prediction) {
	if r.Startup != nil {
		b.Startup, b.WarmUp, b.Unready = r.Startup.Duration, 0, ""
	}
	if r.Shutdown != nil {
		b.Shutdown, b.ScriptDecidesShutdown = r.Shutdown.Duration, false
	}
	if r.CPU != nil {
		b.MilliCPU, b.Load, b.ScriptDecidesCPU = r.CPU.MilliValue(), Load{}, false
	}
	if r.Memory != nil {
		b.Memory = r.Memory.Value()
	}
	if r.Exit != nil {
		b.Exit, b.ExitReason = r.Exit, ""
	}
}

func isInit(pod *corev1.Pod, c *corev1.Container) bool {
	return !podutil.IsRestartableInitContainer(c) && slices.ContainsFunc(pod.Spec.InitContainers, func(init corev1.Container) bool { return init.Name == c.Name })
}

func runsToCompletion(pod *corev1.Pod, c *corev1.Container) (time.Duration, bool) {
	if isInit(pod, c) {
		return defaultInitTime, true
	}
	return defaultJobTime, kube.ControllerOf(pod).Is(kube.KindJob) && !podutil.IsRestartableInitContainer(c)
}

// CopyNodeSettings says that a node that is about to be added is configured as another is.
func (m *Model) CopyNodeSettings(added, model string) { m.templates.Store(added, model) }

// AllowedUnsafeSysctls returns that setting of a node's kubelet.
func (m *Model) AllowedUnsafeSysctls(node string) []string {
	if model, ok := m.templates.Load(node); ok {
		node = model.(string)
	}
	for _, rule := range m.file.Nodes {
		if m.uses(rule.Match, node) {
			return rule.AllowedUnsafeSysctls
		}
	}
	return m.seen.sysctls[node]
}

// NoteSysctl notes what the fate of a pod with an unsafe sysctl rests on.
func (m *Model) NoteSysctl(name string) {
	if m.seen.profiles == nil {
		m.assumed.Note("Kubelets allow an unsafe sysctl only where the assumptions file says so", name)
		return
	}
	m.assumed.Note("A kubelet allows an unsafe sysctl only if its configz, a pod that runs there, or the assumptions file shows that", name)
}
