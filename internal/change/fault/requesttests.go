package fault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
)

// This file has the tests that try a request to the API. Their errors are sentences about the tested object.

// getPath sends one GET request to the API server, without retries.
func (c *Client) getPath(ctx context.Context, path string) error {
	return c.typed.Discovery().RESTClient().Get().AbsPath(path).MaxRetries(0).Do(ctx).Error()
}

// testAnswers passes if the API server answers at the check's path.
func (c *Client) testAnswers(ctx context.Context, check Check, _ Match) error {
	err := c.getPath(ctx, check.Path)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err // a twin's address means nothing to a user
	}
	if err != nil {
		return fmt.Errorf("the API does not answer at %s: %w", check.Path, err)
	}
	return nil
}

// testEvictable passes if a PodDisruptionBudget protects the object's pods, and yet allows one eviction.
func (c *Client) testEvictable(ctx context.Context, _ Check, m Match) error {
	pods, err := c.servingPodsOf(ctx, m)
	if err != nil {
		return err
	}
	pod := &pods[0]
	pdbs, err := c.typed.PolicyV1().PodDisruptionBudgets(pod.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(pdbs.Items, func(pdb policyv1.PodDisruptionBudget) bool { return protects(&pdb, pod) }) {
		return errors.New("no PodDisruptionBudget keeps any of its pods up")
	}
	if err := c.dryRunEviction(ctx, pod); err != nil {
		return fmt.Errorf("pod %s cannot be evicted: %w", pod.Name, err)
	}
	return nil
}

// protects reports whether a PodDisruptionBudget selects a pod, and by its current status keeps some pod up.
func protects(pdb *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector)
	if err != nil || !selector.Matches(labels.Set(pod.Labels)) {
		return false
	}
	return pdb.Status.DesiredHealthy > 0 && pdb.Status.ObservedGeneration >= pdb.Generation
}

// dryRunEviction builds its own request, because the typed client would retry a refusal that has a Retry-After.
func (c *Client) dryRunEviction(ctx context.Context, pod *corev1.Pod) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}},
	}
	return c.typed.CoreV1().RESTClient().Post().
		Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		Body(eviction).MaxRetries(0).Do(ctx).Error()
}

// testPermitted passes if a binding's subjects may do what its role allows, through any binding.
// Of each rule it tries the first verb on the first resource.
func (c *Client) testPermitted(ctx context.Context, _ Check, m Match) error {
	binding := convertTo[rbacv1.RoleBinding](m.Original) // a ClusterRoleBinding has the same fields
	roleTarget := roleOf(binding)
	role, err := c.getExisting(ctx, roleTarget)
	if err != nil {
		return fmt.Errorf("%s: %w", roleTarget.Object, err)
	}
	for _, rule := range convertTo[rbacv1.Role](role).Rules {
		if len(rule.Resources) == 0 { // it is about URLs
			continue
		}
		for _, subject := range binding.Subjects {
			review := accessReview(binding.Namespace, subject, rule)
			review, err := c.typed.AuthorizationV1().SubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
			if err != nil {
				return err
			}
			if !review.Status.Allowed {
				action := first(rule.Verbs) + " " + first(rule.Resources)
				return fmt.Errorf("%s %s may not %s", subject.Kind, subject.Name, action)
			}
		}
	}
	return nil
}

func roleOf(binding *rbacv1.RoleBinding) plan.Target {
	role := plan.Target{
		Object:   kube.Ref{Group: rbacv1.GroupName, Kind: binding.RoleRef.Kind, Name: binding.RoleRef.Name},
		Group:    rbacv1.GroupName,
		Version:  "v1",
		Resource: "clusterroles",
	}
	if role.Is(kube.KindRole) {
		role.Object.Namespace = binding.Namespace
		role.Resource = "roles"
	}
	return role
}

// accessReview asks whether a subject may do, in a namespace, the first thing that a rule allows.
func accessReview(
	namespace string, subject rbacv1.Subject, rule rbacv1.PolicyRule,
) *authorizationv1.SubjectAccessReview {
	resource, subresource, _ := strings.Cut(first(rule.Resources), "/")
	spec := authorizationv1.SubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Namespace:   namespace,
			Verb:        first(rule.Verbs),
			Group:       first(rule.APIGroups),
			Resource:    resource,
			Subresource: subresource,
			Name:        first(rule.ResourceNames),
		},
	}
	switch subject.Kind {
	case rbacv1.ServiceAccountKind:
		accountNamespace := cmp.Or(subject.Namespace, namespace)
		spec.User = serviceaccount.MakeUsername(accountNamespace, subject.Name)
		spec.Groups = serviceaccount.MakeGroupNames(accountNamespace)
	case rbacv1.GroupKind:
		spec.Groups = []string{subject.Name}
	default:
		spec.User = subject.Name
	}
	return &authorizationv1.SubjectAccessReview{Spec: spec}
}

// first returns the first string of a list, or "" if the list is empty.
func first(list []string) string {
	if len(list) == 0 {
		return ""
	}
	return list[0]
}
