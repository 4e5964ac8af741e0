package assume

import (
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// What a container does when nothing is known about it.
const (
	defaultShutdown = 200 * time.Millisecond
	defaultInitTime = time.Second
	defaultJobTime  = 5 * time.Second
	idleMilliCPU    = 1
	idleMemory      = 4 << 20
)

// Behaviour is what one run of a container will do.
type Behaviour struct {
	// Startup is how long it takes to listen and pass its probes.
	Startup time.Duration
	// Shutdown is how long it takes to exit after SIGTERM.
	Shutdown time.Duration
	// MilliCPU and Memory (in bytes) are what it would use without limits.
	MilliCPU, Memory int64
	// Exit is nil if it runs until it is stopped.
	Exit *Exit
}

// Image is what is known of an image.
type Image struct {
	Missing bool
	// User is the name or number that it runs as; empty if not known.
	User string
}

// Oracle answers the simulated nodes' questions, and notes in its Ledger what
// each answer rested on.
type Oracle struct {
	file   File
	ledger *Ledger
	used   sync.Map // the patterns that have matched
}

// NewOracle returns an oracle that trusts file first.
func NewOracle(file File, ledger *Ledger) *Oracle { return &Oracle{file: file, ledger: ledger} }

func (o *Oracle) uses(pattern, name string) bool {
	ok := matches(pattern, name)
	if ok {
		o.used.Store(pattern, true)
	}
	return ok
}

// NoteUnused notes the file's patterns that have matched nothing so far. A
// misspelt one would otherwise leave the default in force without a word.
func (o *Oracle) NoteUnused() {
	note := func(pattern string) {
		if _, used := o.used.Load(pattern); !used {
			o.ledger.Note("These patterns in the assumptions file matched nothing", pattern)
		}
	}
	for _, rule := range o.file.Images {
		note(rule.Match)
	}
	for _, rule := range o.file.Nodes {
		note(rule.Match)
	}
}

func (o *Oracle) rule(image string) (ImageRule, bool) {
	for _, rule := range o.file.Images {
		if o.uses(rule.Match, image) {
			return rule, true
		}
	}
	return ImageRule{}, false
}

// Image describes an image, named as in a pod's spec.
func (o *Oracle) Image(name string) Image {
	rule, _ := o.rule(name)
	if rule.Missing {
		o.ledger.Note("The assumptions file says that these images do not exist", name)
	}
	return Image{Missing: rule.Missing, User: rule.User}
}

// Container says what c, one of pod's containers, will do when it is started.
func (o *Oracle) Container(pod *corev1.Pod, c *corev1.Container) Behaviour {
	b := Behaviour{Shutdown: defaultShutdown, MilliCPU: idleMilliCPU, Memory: idleMemory}
	if rule, ok := o.rule(c.Image); ok {
		rule.applyTo(&b)
		o.ledger.Note("These images behave as the assumptions file says", c.Image)
	} else {
		o.ledger.Note("These images were not verified or run. They are taken to exist, start, idle and pass their probes, and to end with 0 as Job or init containers", c.Image)
	}
	if work, ends := runsToCompletion(pod, c); ends && b.Exit == nil {
		b.Exit = &Exit{After: metav1.Duration{Duration: b.Startup + work}}
	}
	return b
}

func (r ImageRule) applyTo(b *Behaviour) {
	if r.Startup != nil {
		b.Startup = r.Startup.Duration
	}
	if r.Shutdown != nil {
		b.Shutdown = r.Shutdown.Duration
	}
	if r.CPU != nil {
		b.MilliCPU = r.CPU.MilliValue()
	}
	if r.Memory != nil {
		b.Memory = r.Memory.Value()
	}
	if r.Exit != nil {
		b.Exit = r.Exit
	}
}

func runsToCompletion(pod *corev1.Pod, c *corev1.Container) (time.Duration, bool) {
	for _, init := range pod.Spec.InitContainers {
		if init.Name == c.Name {
			return defaultInitTime, !podutil.IsRestartableInitContainer(c)
		}
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	return defaultJobTime, owner != nil && owner.Kind == "Job"
}

// AllowedUnsafeSysctls returns that setting of a node's kubelet.
func (o *Oracle) AllowedUnsafeSysctls(node string) []string {
	for _, rule := range o.file.Nodes {
		if o.uses(rule.Match, node) {
			return rule.AllowedUnsafeSysctls
		}
	}
	return nil
}
