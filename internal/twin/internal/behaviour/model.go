package behaviour

import (
	"cmp"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/cluster/assumptions"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/imageprofile"
	"github.com/kubedry/kubedry/internal/twin/internal/assumed"
)

// These say what a container does when nothing is known about it.
const (
	defaultShutdown = 200 * time.Millisecond
	defaultInitTime = time.Second
	defaultJobTime  = 5 * time.Second
	// IdleMilliCPU is the CPU that a container with no work uses.
	IdleMilliCPU = 1
	// IdleMemory is the memory, in bytes, that it uses.
	IdleMemory = 4 << 20
)

// exitWrongArchitecture is the exit code of a container whose program was built for another processor.
const exitWrongArchitecture = 255

// Prediction is what one run of a container will do.
type Prediction struct {
	// Startup is how long the container takes to listen and to pass its probes.
	Startup time.Duration
	// WarmUp is how long it takes to pass its readiness probe, if that is longer than Startup.
	WarmUp time.Duration
	// Unready, if set, is the output of a readiness probe that never passes.
	Unready string
	// Shutdown is how long the container takes to exit after SIGTERM.
	Shutdown time.Duration
	// MilliCPU and Memory (in bytes) are what the container would use without limits.
	MilliCPU, Memory int64
	// Load, if set, takes the place of MilliCPU.
	Load Load
	// Exit is nil if the container runs until it is stopped.
	Exit *assumptions.Exit
	// ExitReason is set if the exit code does not imply the reason.
	ExitReason string

	// ScriptDecides is set if a simulation of the container's command, probes and hooks is to overrule Exit. It is not
	// set if something more trustworthy is known.
	ScriptDecides bool
	// ScriptDecidesShutdown and ScriptDecidesCPU say the same of Shutdown, and of MilliCPU and Load.
	ScriptDecidesShutdown, ScriptDecidesCPU bool
	// Precedent, if set, is a container of the same workload that worked in the source with the same command.
	Precedent *corev1.Container
	// ImageProfile, if set, says what the container runs and what its image has. Only a lab has image profiles.
	ImageProfile *imageprofile.Profile
	// ProgramDecidesMemory is set if nothing more trustworthy than ImageProfile says how much memory is used.
	ProgramDecidesMemory bool
}

// WorkloadContainer identifies a container of a workload, in whichever of the workload's pods.
type WorkloadContainer struct {
	Workload  kube.Ref
	Container string
}

func (s *Source) keyOf(pod *corev1.Pod, container string) WorkloadContainer {
	return WorkloadContainer{s.Jobs.WorkloadOf(pod), container}
}

// Load is the CPU that a container's work takes in all, which the ready pods of its workload share.
type Load struct {
	WorkloadContainer
	MilliCPU int64
}

// Model answers the questions of the simulated kubelets. After Learn it is safe for concurrent use.
type Model struct {
	file    assumptions.File
	assumed *assumed.Log
	seen    observations
	images  images
	working workingSetups
	// imageProfiles is nil unless the twin is a lab.
	imageProfiles imageprofile.Catalogue
	// matched has the file's patterns that have matched something.
	matched sync.Map
	// templates has, by the name of each added node, the name of the node whose settings it has.
	templates sync.Map
}

// NewModel returns a model that trusts file before all else, and notes its assumptions in log.
func NewModel(file assumptions.File, log *assumed.Log) *Model {
	return &Model{file: file, assumed: log}
}

// matches reports whether a pattern of the file matches a name, and remembers a match for NoteUnused.
func (m *Model) matches(pattern, name string) bool {
	ok := assumptions.Matches(pattern, name)
	if ok {
		m.matched.Store(pattern, true)
	}
	return ok
}

// NoteUnused notes the file's patterns that have matched nothing so far. A misspelt pattern would otherwise leave the
// default in force without a warning.
func (m *Model) NoteUnused() {
	note := func(pattern string) {
		if _, matched := m.matched.Load(pattern); !matched {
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

// rule returns the file's first rule that matches an image.
func (m *Model) rule(image string) (assumptions.ImageRule, bool) {
	for _, rule := range m.file.Images {
		if m.matches(rule.Match, image) {
			return rule, true
		}
	}
	return assumptions.ImageRule{}, false
}

// CreatedBy returns the objects that the file says an image's program creates.
func (m *Model) CreatedBy(image string) []assumptions.CreatedObject {
	rule, _ := m.rule(image)
	return rule.Creates
}

// noteAboutWorkload notes an assumption whose subject is a pod's workload.
func (m *Model) noteAboutWorkload(pod *corev1.Pod, summary string) {
	m.assumed.Note(summary, m.seen.Jobs.WorkloadOf(pod).String())
}

// Predict says what one of a pod's containers will do when it is started on a platform, such as linux/amd64.
func (m *Model) Predict(pod *corev1.Pod, c *corev1.Container, platform string) Prediction {
	// Each step overrides the less trusted ones before it.
	p := Prediction{
		Shutdown:              defaultShutdown,
		MilliCPU:              IdleMilliCPU,
		Memory:                IdleMemory,
		ScriptDecidesShutdown: true,
		ScriptDecidesCPU:      true,
	}
	p.Precedent, p.ScriptDecides = m.seen.findPrecedent(pod, c)
	if ignoresSIGTERM(pod, c) {
		p.Shutdown = untilKilled
	}
	work, completes := runsToCompletion(pod, c)
	if profile, ok := m.seen.profiles[m.seen.keyOf(pod, c.Name)]; ok {
		if !m.seen.pods.Has(pod.UID) {
			m.noteAboutWorkload(pod,
				"New pods of these workloads take the time and the resources that their present ones were seen to")
		}
		profile.applyTo(&p, pod)
		work = cmp.Or(profile.work, work)
	}
	if p.Memory == IdleMemory && m.hasWorkedInLimit(pod, c) {
		p.Memory = min(IdleMemory, cmp.Or(kube.MemoryLimit(&pod.Spec, c), IdleMemory))
	}
	if f := m.failureOf(pod, c); f != nil {
		p.Exit, p.ExitReason, p.Unready = f.exit, f.reason, f.unready
		p.ScriptDecides = false
		completes = completes && !f.hangs
	}
	if rule, ok := m.rule(c.Image); ok {
		applyRule(rule, &p)
		m.assumed.Note("These images behave as the assumptions file says", c.Image)
	} else if image := m.describeRun(c.Image, platform); image.WrongArchitecture {
		p.Exit, p.ExitReason = &assumptions.Exit{Code: exitWrongArchitecture}, ""
	}
	if p.Exit != nil {
		p.ScriptDecides = false
	} else if completes {
		p.Exit = &assumptions.Exit{After: metav1.Duration{Duration: p.Startup + work}}
	}
	m.addImageProfile(&p, c)
	return p
}

// applyRule overrides the parts of a prediction that a rule sets.
func applyRule(rule assumptions.ImageRule, p *Prediction) {
	if rule.Startup != nil {
		p.Startup, p.WarmUp, p.Unready = rule.Startup.Duration, 0, ""
	}
	if rule.Shutdown != nil {
		p.Shutdown, p.ScriptDecidesShutdown = rule.Shutdown.Duration, false
	}
	if rule.CPU != nil {
		p.MilliCPU, p.Load, p.ScriptDecidesCPU = rule.CPU.MilliValue(), Load{}, false
	}
	if rule.Memory != nil {
		p.Memory = rule.Memory.Value()
	}
	if rule.Exit != nil {
		p.Exit, p.ExitReason = rule.Exit, ""
	}
}

// isInit reports whether c is an init container of the pod, and not a sidecar.
func isInit(pod *corev1.Pod, c *corev1.Container) bool {
	hasName := func(other corev1.Container) bool { return other.Name == c.Name }
	return !podutil.IsRestartableInitContainer(c) && slices.ContainsFunc(pod.Spec.InitContainers, hasName)
}

// runsToCompletion reports whether a container is meant to exit by itself, and how long that takes by default.
func runsToCompletion(pod *corev1.Pod, c *corev1.Container) (time.Duration, bool) {
	if isInit(pod, c) {
		return defaultInitTime, true
	}
	return defaultJobTime, kube.ControllerOf(pod).Is(kube.KindJob) && !podutil.IsRestartableInitContainer(c)
}
