package fault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
)

// The tests that try something.

func (c *Client) ask(ctx context.Context, path string) error {
	return c.client.Discovery().RESTClient().Get().AbsPath(path).MaxRetries(0).Do(ctx).Error()
}

func (c *Client) answers(ctx context.Context, check Check, _ Match) error {
	err := c.ask(ctx, check.Path)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // a twin's address means nothing to a user
	}
	if err != nil {
		return fmt.Errorf("the API does not answer at %s: %w", check.Path, err)
	}
	return nil
}

// execSample is how many pods a script is run in: the newest, which a rollout has reached first.
const execSample = 6

func (c *Client) executes(ctx context.Context, check Check, o Match) error {
	pods, err := c.podsOf(ctx, o)
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		return pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil || pod.Spec.HostNetwork || pod.Spec.DNSPolicy == corev1.DNSDefault ||
			!c.Application.AsSelector().Matches(labels.Set(pod.Labels))
	})
	if len(pods) == 0 {
		return cmp.Or(err, fmt.Errorf("there is no running pod to try this in: %s", check.Run))
	}
	slices.SortStableFunc(pods, func(a, b corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	for _, pod := range pods[:min(len(pods), execSample)] {
		if err := c.Exec(ctx, &pod, check.Run); err != nil {
			return fmt.Errorf("%q fails in pod %s/%s: %w", check.Run, pod.Namespace, pod.Name, err)
		}
	}
	return nil
}

// startPatience is how long a new pod gets to start.
const startPatience = 15 * time.Second

// starts makes a pod of a workload's present template, without the labels by which that or a Service would take it.
// For any other object it is a small pod of its own.
func (c *Client) starts(ctx context.Context, _ Check, o Match) error {
	now, err := c.present(ctx, o)
	if err != nil {
		return err
	}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "kubedry-check-"}, Spec: as[appsv1.ReplicaSet](now).Spec.Template.Spec}
	if len(pod.Spec.Containers) == 0 {
		pod.Spec.Containers = []corev1.Container{{Name: "main", Image: c.Image, Command: []string{"sleep", "60"}}}
	}
	// With no grace at all the pod would vanish under its kubelet, which crashes some that have just started it.
	pod.Spec.TerminationGracePeriodSeconds = new(int64(1))
	pods := c.client.CoreV1().Pods(cmp.Or(o.namespace(), metav1.NamespaceDefault))
	if pod, err = pods.Create(ctx, pod, metav1.CreateOptions{FieldManager: manager}); err != nil {
		return fmt.Errorf("a new pod is refused: %w", err)
	}
	defer c.dismiss(ctx, pod)
	return c.Retry(ctx, startPatience, func() error {
		now, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		if err != nil || now.Status.Phase == corev1.PodRunning {
			return err
		}
		if _, scheduled := podutil.GetPodCondition(&now.Status, corev1.PodScheduled); now.Spec.NodeName == "" {
			return errors.New(strings.TrimSuffix("a new pod is not scheduled: "+ptr.Deref(scheduled, corev1.PodCondition{}).Message, ": "))
		}
		return errors.New("a new pod does not start")
	})
}

// dismiss deletes a test's pod, and waits for the room that it takes. The test's outcome hangs on neither.
func (c *Client) dismiss(ctx context.Context, pod *corev1.Pod) {
	pods := c.client.CoreV1().Pods(pod.Namespace)
	_ = pods.Delete(context.WithoutCancel(ctx), pod.Name, metav1.DeleteOptions{})
	_ = c.Retry(ctx, startPatience, func() error {
		if _, err := pods.Get(ctx, pod.Name, metav1.GetOptions{}); err == nil {
			return errLeaving
		}
		return nil
	})
}

// isEvictable wants a budget that lets one pod go, and not all of them.
func (c *Client) isEvictable(ctx context.Context, _ Check, o Match) error {
	pods, err := c.podsOf(ctx, o)
	if pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !kube.IsServing(&pod) }); len(pods) == 0 {
		return cmp.Or(err, errors.New("it has no ready pod"))
	}
	pod := pods[0]
	budgets, err := c.client.PolicyV1().PodDisruptionBudgets(pod.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(budgets.Items, func(b policyv1.PodDisruptionBudget) bool {
		selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector)
		return err == nil && selector.Matches(labels.Set(pod.Labels)) && b.Status.DesiredHealthy > 0 && b.Status.ObservedGeneration >= b.Generation
	}) {
		return errors.New("no disruption budget keeps any of its pods up")
	}
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, DeleteOptions: &metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}}
	if err := c.client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").Body(eviction).MaxRetries(0).Do(ctx).Error(); err != nil {
		return fmt.Errorf("pod %s cannot be evicted: %w", pod.Name, err)
	}
	return nil
}

// isPermitted wants a binding's subjects to be allowed, by whatever means, what each rule of its role names first.
func (c *Client) isPermitted(ctx context.Context, _ Check, o Match) error {
	binding := as[rbacv1.RoleBinding](o.Original)
	role := plan.Target{Object: kube.Ref{Group: rbacv1.GroupName, Kind: binding.RoleRef.Kind, Name: binding.RoleRef.Name}, Group: rbacv1.GroupName, Version: "v1", Resource: "clusterroles"}
	if binding.RoleRef.Kind == "Role" {
		role.Object.Namespace, role.Resource = binding.Namespace, "roles"
	}
	now, err := c.present(ctx, Match{Target: role})
	if err != nil {
		return fmt.Errorf("%s: %w", role.Object, err)
	}
	first := func(list []string) string { return cmp.Or(list...) }
	for _, rule := range as[rbacv1.Role](now).Rules {
		resource, subresource, _ := strings.Cut(first(rule.Resources), "/")
		for _, subject := range binding.Subjects {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: subject.Name, ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: binding.Namespace, Verb: first(rule.Verbs), Group: first(rule.APIGroups[:min(1, len(rule.APIGroups))]), Resource: resource, Subresource: subresource, Name: first(rule.ResourceNames),
			}}}
			switch namespace := cmp.Or(subject.Namespace, binding.Namespace); subject.Kind {
			case rbacv1.ServiceAccountKind:
				review.Spec.User, review.Spec.Groups = serviceaccount.MakeUsername(namespace, subject.Name), serviceaccount.MakeGroupNames(namespace)
			case rbacv1.GroupKind:
				review.Spec.User, review.Spec.Groups = "", []string{subject.Name}
			}
			if review, err = c.client.AuthorizationV1().SubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{}); err != nil {
				return err
			} else if !review.Status.Allowed && resource != "" {
				return fmt.Errorf("%s %s may not %s %s", subject.Kind, subject.Name, first(rule.Verbs), first(rule.Resources))
			}
		}
	}
	return nil
}
