package fault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// This file has the tests that run a script in a pod or on a node. Their errors are sentences about the tested object.

// testShell passes if the check's script succeeds on a node.
func (c *Client) testShell(ctx context.Context, check Check, m Match) error {
	if !m.Is(kube.KindNode) {
		return errors.New("it is not a node")
	}
	_, err := c.Shell(ctx, m.Object.Name, "", check.Run)
	return err
}

// maxExecPods is how many pods a script is run in. They are the newest, which a rollout has reached first.
const maxExecPods = 6

// testExec passes if the check's script succeeds in the object's pods.
// In a drill it starts a pod on a node that has none, such as one that was drained for its repair.
func (c *Client) testExec(ctx context.Context, check Check, m Match) error {
	run := func(pod *corev1.Pod) error {
		if err := c.Exec(ctx, pod, check.Run); err != nil {
			return fmt.Errorf("%q fails in pod %s/%s: %w", check.Run, pod.Namespace, pod.Name, err)
		}
		return nil
	}
	pods, err := c.podsForExec(ctx, m)
	switch {
	case err != nil:
		return err
	case len(pods) == 0 && m.Is(kube.KindNode) && c.Application != nil:
		spec := c.smallPodSpec()
		spec.NodeName = m.Object.Name
		return c.withTestPod(ctx, c.Namespace, spec, run)
	case len(pods) == 0:
		return fmt.Errorf("there is no running pod to try this in: %s", check.Run)
	}
	for _, pod := range pods[:min(len(pods), maxExecPods)] {
		if err := run(&pod); err != nil {
			return err
		}
	}
	return nil
}

// podsForExec returns those pods of an object in which a script can run, the newest first.
// It leaves out the pods that use their node's network or DNS, since they say nothing about the cluster's.
func (c *Client) podsForExec(ctx context.Context, m Match) ([]corev1.Pod, error) {
	pods, err := c.podsOf(ctx, m)
	pods = kube.Filter(pods, func(pod corev1.Pod) bool {
		running := pod.DeletionTimestamp == nil && checkStarted(&pod) == nil
		usesNode := pod.Spec.HostNetwork || pod.Spec.DNSPolicy == corev1.DNSDefault
		return running && !usesNode && c.Application.AsSelector().Matches(labels.Set(pod.Labels))
	})
	slices.SortStableFunc(pods, func(a, b corev1.Pod) int {
		return b.CreationTimestamp.Compare(a.CreationTimestamp.Time)
	})
	return pods, err
}

// testRoutes passes an Ingress that still has its Services, and answers for each host and path that it had before
// the fault.
func (c *Client) testRoutes(ctx context.Context, _ Check, m Match) error {
	object, err := c.getExisting(ctx, m.Target)
	if err != nil {
		return err
	}
	original, current := convertTo[networkingv1.Ingress](m.Original), convertTo[networkingv1.Ingress](object)
	addresses := current.Status.LoadBalancer.Ingress
	if len(addresses) == 0 {
		return errors.New("it has no address")
	}
	pods, err := c.podsForExec(ctx, everything)
	if err != nil || len(pods) == 0 {
		return errors.Join(err, errors.New("there is no running pod from which to try it"))
	}
	server := "http://" + net.JoinHostPort(cmp.Or(addresses[0].IP, addresses[0].Hostname), "80")
	services := sets.New(textfmt.Each(routesOf(current), func(r route) string { return r.service })...)
	for _, r := range routesOf(original) {
		script := fmt.Sprintf("wget -q -T 5 -O /dev/null --header %s %s",
			textfmt.ShellWord("Host: "+r.host), textfmt.ShellWord(server+r.path))
		if err := c.Exec(ctx, &pods[0], script); err != nil {
			return fmt.Errorf("a request for %s%s fails: %w", r.host, r.path, err)
		}
		if !services.Has(r.service) {
			return fmt.Errorf("it no longer leads to the Service %s", r.service)
		}
	}
	return nil
}

// route is one path of an Ingress.
type route struct{ host, path, service string }

func routesOf(ingress *networkingv1.Ingress) []route {
	var routes []route
	for _, rule := range ingress.Spec.Rules {
		if rule.HTTP == nil {
			continue
		}
		for _, path := range rule.HTTP.Paths {
			if path.Backend.Service != nil {
				routes = append(routes, route{cmp.Or(rule.Host, "localhost"), path.Path, path.Backend.Service.Name})
			}
		}
	}
	return routes
}
