package kubectl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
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

// Drain gives kubectl's own drain logic in pieces.
type Drain struct {
	// typed has the user's flags, and forced has every override as well.
	typed, forced drain.Helper
	nodes         []string
}

// overrides has the flags that lift kubectl's refusals.
var overrides = map[string]func(*drain.Helper) *bool{
	"force":                func(h *drain.Helper) *bool { return &h.Force },
	"ignore-daemonsets":    func(h *drain.Helper) *bool { return &h.IgnoreAllDaemonSets },
	"delete-emptydir-data": func(h *drain.Helper) *bool { return &h.DeleteEmptyDirData },
}

// NewDrain resolves the nodes of a drain's line. Those that do not exist are left out.
func NewDrain(ctx context.Context, l Line, client kubernetes.Interface) (*Drain, error) {
	d := &Drain{typed: drain.Helper{
		Ctx: ctx, Client: client, Out: io.Discard, ErrOut: io.Discard, GracePeriodSeconds: -1, EvictErrorRetryDelay: 5 * time.Second,
		PodSelector: l.value("pod-selector"), DisableEviction: l.isSet("disable-eviction"),
	}}
	if seconds, err := strconv.Atoi(l.value("grace-period")); err == nil {
		d.typed.GracePeriodSeconds = seconds
	}
	d.typed.SkipWaitForDeleteTimeoutSeconds, _ = strconv.Atoi(l.value("skip-wait-for-delete-timeout"))
	d.typed.Timeout, _ = time.ParseDuration(l.value("timeout"))
	d.forced = d.typed
	d.forced.Timeout = 0
	for flag, field := range overrides {
		*field(&d.typed), *field(&d.forced) = l.isSet(flag), true
	}
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: l.value("selector")})
	if err != nil {
		return nil, err
	}
	for _, node := range nodes.Items {
		if len(l.Args) == 0 || l.position(node.Name) >= 0 {
			d.nodes = append(d.nodes, node.Name)
		}
	}
	slices.SortStableFunc(d.nodes, func(a, b string) int { return l.position(a) - l.position(b) })
	return d, nil
}

// position returns where a node is among the arguments, or -1.
func (l Line) position(node string) int {
	return slices.IndexFunc(l.Args, func(arg string) bool { return arg[strings.Index(arg, "/")+1:] == node })
}

// Refusals returns everything that kubectl refuses to drain. kubectl itself
// gives only a pod's first reason, so each override is left out in turn.
func (d *Drain) Refusals(node string) []change.Blocker {
	var blockers []change.Blocker
	for _, flag := range slices.Sorted(maps.Keys(overrides)) {
		helper := d.forced
		*overrides[flag](&helper) = *overrides[flag](&d.typed)
		_, errs := helper.GetPodsForDeletion(node)
		for _, err := range errs {
			blockers = append(blockers, change.Blocker{Message: err.Error(), Flag: "--" + flag})
		}
	}
	return blockers
}

// Nodes returns the nodes to be drained.
func (d *Drain) Nodes() []string { return d.nodes }

// Timeout is the one that was given for the whole drain, or zero.
func (d *Drain) Timeout() time.Duration { return d.typed.Timeout }

// Deletes reports whether pods are deleted, and not evicted.
func (d *Drain) Deletes() bool { return d.typed.DisableEviction }

// Pods returns those to be drained from node, unless kubectl refuses any.
func (d *Drain) Pods(node string) ([]corev1.Pod, error) {
	list, errs := d.typed.GetPodsForDeletion(node)
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return list.Pods(), nil
}

// Evict returns when pod has gone, or ctx has ended. refused is told the first reason for trying again.
func (d *Drain) Evict(ctx context.Context, pod corev1.Pod, refused func(string)) error {
	var once sync.Once
	var reason string
	helper := d.typed
	helper.Ctx, helper.Timeout, helper.ErrOut = ctx, 0, lineWriter(func(line string) {
		once.Do(func() { reason = line; refused(line) })
	})
	err := helper.DeleteOrEvictPods([]corev1.Pod{pod})
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("the drain gives up on Pod %s/%s: %s", pod.Namespace, pod.Name, cmp.Or(reason, "it is still terminating"))
	}
	return err
}

type lineWriter func(string)

func (w lineWriter) Write(line []byte) (int, error) {
	w(strings.TrimSpace(string(line)))
	return len(line), nil
}

// Force drains node with every override, until that is done or ctx ends.
func (d *Drain) Force(ctx context.Context, node string) {
	helper := d.forced
	helper.Ctx = ctx
	_ = helper.DeleteOrEvictPods(d.pods(node)) // Remaining tells how it went
}

func (d *Drain) pods(node string) []corev1.Pod {
	if list, _ := d.forced.GetPodsForDeletion(node); list != nil {
		return list.Pods()
	}
	return nil
}

// Remaining returns the pods still to be drained from node, each with the
// server's answer to an eviction if that is a refusal.
func (d *Drain) Remaining(node string) []change.Blocker {
	asking := d.forced
	asking.DryRunStrategy = cmdutil.DryRunServer
	var blockers []change.Blocker
	for _, pod := range d.pods(node) {
		blocker := change.Blocker{Pod: kube.KindPod.Named(pod.Namespace, pod.Name)}
		if err := asking.EvictPod(pod, policyv1.SchemeGroupVersion); err != nil && !asking.DisableEviction {
			blocker.Message = err.Error()
		}
		blockers = append(blockers, blocker)
	}
	return blockers
}
