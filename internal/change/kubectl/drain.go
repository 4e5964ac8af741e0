package kubectl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/drain"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
)

// evictionRetryDelay is the delay that k8s.io/kubectl/pkg/cmd/drain/drain.go gives its own drain.Helper.
const evictionRetryDelay = 5 * time.Second

// DrainOf returns the command with which a sweep or an upgrade drains nodes. No real node can be drained without
// --ignore-daemonsets, and --delete-emptydir-data only turns a refusal into a warning.
func DrainOf(nodes ...string) Invocation {
	line := Line{
		Path:  []string{"drain"},
		Args:  nodes,
		Flags: []Flag{{Name: "ignore-daemonsets", Value: "true"}, {Name: "delete-emptydir-data", Value: "true"}},
	}
	return Invocation{Line: line, Display: line.Display(false)}
}

// UncordonOf returns the command that uncordons nodes.
func UncordonOf(nodes ...string) Invocation {
	line := Line{Path: []string{"uncordon"}, Args: nodes}
	return Invocation{Line: line, Display: line.Display(false)}
}

// Drain returns the options of a line that drains nodes, or nil for any other line.
func (l Line) Drain() *change.Drain {
	if !l.Intent().Drains() {
		return nil
	}
	options := &change.Drain{
		NodeSelector:       l.value("selector"),
		PodSelector:        l.value("pod-selector"),
		Force:              l.isSet("force"),
		IgnoreDaemonSets:   l.isSet("ignore-daemonsets"),
		DeleteEmptyDirData: l.isSet("delete-emptydir-data"),
		DisableEviction:    l.isSet("disable-eviction"),
		GracePeriodSeconds: -1,
	}
	for _, arg := range l.Args { // a node is given as NAME or as node/NAME
		options.Nodes = append(options.Nodes, arg[strings.Index(arg, "/")+1:])
	}
	// The values were checked when the line was parsed, so only a flag that was not given fails to parse here.
	if seconds, err := strconv.Atoi(l.value("grace-period")); err == nil {
		options.GracePeriodSeconds = seconds
	}
	options.SkipWaitForDeleteTimeoutSeconds, _ = strconv.Atoi(l.value("skip-wait-for-delete-timeout"))
	options.Timeout, _ = time.ParseDuration(l.value("timeout"))
	return options
}

// Drain offers the steps of kubectl's own drain one by one: for ship, and to explain a drain that does not finish.
type Drain struct {
	// asTyped has the user's flags, and forced has every override as well.
	asTyped, forced drain.Helper
	nodes           []string
}

// override is a flag that lifts one of kubectl's refusals.
type override struct {
	flag  string
	field func(*drain.Helper) *bool
}

var overrides = []override{
	{"--delete-emptydir-data", func(h *drain.Helper) *bool { return &h.DeleteEmptyDirData }},
	{"--force", func(h *drain.Helper) *bool { return &h.Force }},
	{"--ignore-daemonsets", func(h *drain.Helper) *bool { return &h.IgnoreAllDaemonSets }},
}

// NewDrain is DrainWith for the options of a line, which must be a drain.
func NewDrain(ctx context.Context, l Line, client kubernetes.Interface) (*Drain, error) {
	options := l.Drain()
	if options == nil {
		return nil, fmt.Errorf("%s is not a drain", l.Intent().Name)
	}
	return DrainWith(ctx, *options, client)
}

// DrainWith finds the nodes of a drain, and leaves out those that do not exist. It changes nothing.
func DrainWith(ctx context.Context, options change.Drain, client kubernetes.Interface) (*Drain, error) {
	asTyped := drain.Helper{
		Ctx:                             ctx,
		Client:                          client,
		Out:                             io.Discard,
		ErrOut:                          io.Discard,
		EvictErrorRetryDelay:            evictionRetryDelay,
		PodSelector:                     options.PodSelector,
		Force:                           options.Force,
		IgnoreAllDaemonSets:             options.IgnoreDaemonSets,
		DeleteEmptyDirData:              options.DeleteEmptyDirData,
		DisableEviction:                 options.DisableEviction,
		GracePeriodSeconds:              options.GracePeriodSeconds,
		SkipWaitForDeleteTimeoutSeconds: options.SkipWaitForDeleteTimeoutSeconds,
		Timeout:                         options.Timeout,
	}
	d := &Drain{asTyped: asTyped, forced: asTyped}
	d.forced.Timeout = 0
	for _, o := range overrides {
		*o.field(&d.forced) = true
	}

	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: options.NodeSelector})
	if err != nil {
		return nil, err
	}
	for _, node := range nodes.Items {
		if len(options.Nodes) == 0 || slices.Contains(options.Nodes, node.Name) {
			d.nodes = append(d.nodes, node.Name)
		}
	}
	slices.SortStableFunc(d.nodes, func(a, b string) int {
		return slices.Index(options.Nodes, a) - slices.Index(options.Nodes, b)
	})
	return d, nil
}

// Nodes returns the nodes to be drained, in order.
func (d *Drain) Nodes() []string { return d.nodes }

// Timeout returns the timeout that was given for the whole drain, or zero.
func (d *Drain) Timeout() time.Duration { return d.asTyped.Timeout }

// Deletes reports whether pods are deleted, and not evicted.
func (d *Drain) Deletes() bool { return d.asTyped.DisableEviction }

// Pods returns the pods to be drained from node. It fails if kubectl refuses any of them.
func (d *Drain) Pods(node string) ([]corev1.Pod, error) {
	list, errs := d.asTyped.GetPodsForDeletion(node)
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return list.Pods(), nil
}

// Refusals returns everything that kubectl refuses to drain from node. k8s.io/kubectl/pkg/drain/filters.go gives
// only the first reason for each pod, so kubectl is asked once for each override, with all the others set.
func (d *Drain) Refusals(node string) []change.Blocker {
	var blockers []change.Blocker
	for _, o := range overrides {
		helper := d.forced
		*o.field(&helper) = *o.field(&d.asTyped)
		_, errs := helper.GetPodsForDeletion(node)
		for _, err := range errs {
			blockers = append(blockers, change.Blocker{Message: err.Error(), Flag: o.flag})
		}
	}
	return blockers
}

// Evict returns when pod has gone, or ctx has ended. If the eviction has to be tried again, onRefusal is told the
// first reason.
func (d *Drain) Evict(ctx context.Context, pod corev1.Pod, onRefusal func(reason string)) error {
	var once sync.Once
	var reason string
	helper := d.asTyped
	helper.Ctx = ctx
	helper.Timeout = 0
	helper.ErrOut = lineWriter(func(line string) {
		once.Do(func() {
			reason = line
			onRefusal(line)
		})
	})
	err := helper.DeleteOrEvictPods([]corev1.Pod{pod})
	if err != nil && ctx.Err() != nil {
		why := cmp.Or(reason, "it is still terminating")
		return fmt.Errorf("the drain gives up on %s: %s", kube.KindPod.Of(&pod), why)
	}
	return err
}

// lineWriter is an io.Writer for a caller that writes one whole line at a time.
type lineWriter func(line string)

func (w lineWriter) Write(line []byte) (int, error) {
	w(strings.TrimSpace(string(line)))
	return len(line), nil
}

// Force drains node with every override, until that is done or ctx ends.
func (d *Drain) Force(ctx context.Context, node string) {
	helper := d.forced
	helper.Ctx = ctx
	_ = helper.DeleteOrEvictPods(d.forcedPods(node)) // the caller asks Remaining what is left
}

// forcedPods returns the pods that a drain with every override takes from node.
func (d *Drain) forcedPods(node string) []corev1.Pod {
	list, _ := d.forced.GetPodsForDeletion(node)
	if list == nil {
		return nil
	}
	return list.Pods()
}

// Remaining returns the pods that are still to be drained from node. Each has the server's answer to a dry run of
// its eviction, if that answer is a refusal.
func (d *Drain) Remaining(node string) []change.Blocker {
	dryRun := d.forced
	dryRun.DryRunStrategy = cmdutil.DryRunServer
	var blockers []change.Blocker
	for _, pod := range d.forcedPods(node) {
		blocker := change.Blocker{Pod: kube.KindPod.Of(&pod)}
		err := dryRun.EvictPod(pod, policyv1.SchemeGroupVersion)
		if err != nil && !dryRun.DisableEviction {
			blocker.Message = err.Error()
		}
		blockers = append(blockers, blocker)
	}
	return blockers
}
