package kubectl

import (
	"context"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/drain"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/report"
)

// Drain looks into a drain that did not finish, with kubectl's own drain logic.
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
	d.forced = d.typed
	for flag, field := range overrides {
		*field(&d.typed), *field(&d.forced) = l.isSet(flag), true
	}
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: l.value("selector")})
	if err != nil {
		return nil, err
	}
	for _, node := range nodes.Items {
		if len(l.Args) == 0 || slices.ContainsFunc(l.Args, func(arg string) bool { return arg[strings.Index(arg, "/")+1:] == node.Name }) {
			d.nodes = append(d.nodes, node.Name)
		}
	}
	return d, nil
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
		blocker := change.Blocker{Pod: report.Object{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}}
		if err := asking.EvictPod(pod, policyv1.SchemeGroupVersion); err != nil && !asking.DisableEviction {
			blocker.Message = err.Error()
		}
		blockers = append(blockers, blocker)
	}
	return blockers
}
