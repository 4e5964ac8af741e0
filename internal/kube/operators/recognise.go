package operators

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/kubectl/pkg/cmd/util/podcmd"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/rbac"
)

// ControllerWord matches a name that says that it is a controller's.
var ControllerWord = regexp.MustCompile(`operator|controller|manager|provider`)

// HasOperatorRights reports whether a workload's rights are those of a controller of custom resources. A dashboard may
// write such resources too. So it must also be allowed their status or their finalizers, or be named as a controller.
func HasOperatorRights(permissions rbac.Permissions, workload kube.Ref, spec *corev1.PodSpec) bool {
	rules := permissions.RulesOf(rbac.AccountOf(workload.Namespace, spec), workload.Namespace)
	isCustom := func(group string) bool { return strings.Contains(group, ".") && kube.IsCustomGroup(group) }
	isWrite := func(verb string) bool { return verb == "update" || verb == "patch" || verb == rbacv1.VerbAll }
	isForController := func(resource string) bool {
		return resource == rbacv1.ResourceAll || ControllerWord.MatchString(workload.Name) ||
			strings.HasSuffix(resource, "/status") || strings.HasSuffix(resource, "/finalizers")
	}
	return slices.ContainsFunc(rules, func(rule rbacv1.PolicyRule) bool {
		return slices.ContainsFunc(rule.APIGroups, isCustom) && slices.ContainsFunc(rule.Verbs, isWrite) &&
			slices.ContainsFunc(rule.Resources, isForController)
	})
}

// MainContainer returns the container of a pod that has the operator's program. That is kubectl's default container
// if the pod names one. Otherwise it is the first that is named as a controller, or else the first that is no proxy.
func MainContainer(pod *corev1.Pod) *corev1.Container {
	preferences := []func(corev1.Container) bool{
		func(c corev1.Container) bool {
			return c.Name == pod.Annotations[podcmd.DefaultContainerAnnotationName]
		},
		func(c corev1.Container) bool { return ControllerWord.MatchString(c.Name) },
		func(c corev1.Container) bool { return !strings.Contains(c.Name, "proxy") },
	}
	for _, isPreferred := range preferences {
		if i := slices.IndexFunc(pod.Spec.Containers, isPreferred); i >= 0 {
			return &pod.Spec.Containers[i]
		}
	}
	return &pod.Spec.Containers[0]
}

var connectionFailure = regexp.MustCompile(`(?i)dial (tcp|udp)|connection refused|no such host|i/o timeout|` +
	`network is unreachable|no route to host|UnknownHost|ConnectException|ECONNREFUSED|ENOTFOUND|` +
	`name or service not known|failure in name resolution|(not|failed to|unable to) connect`)

// TellsOfFailedConnection reports whether a message is one of those that Go, Java, Python and Node give for a host
// that cannot be found or reached.
func TellsOfFailedConnection(message string) bool { return connectionFailure.MatchString(message) }
