package graph

import (
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/rbac"
)

// AccountUser is something whose pods run as a ServiceAccount:
// a workload, a CronJob, or a custom resource that makes pods by itself.
type AccountUser struct {
	Object kube.Ref
	// Spec is that of its next pod.
	Spec    *corev1.PodSpec
	Account rbac.Account
	// ServiceAccount is nil if the account does not exist, or cannot be seen.
	ServiceAccount *corev1.ServiceAccount
	// Pods has its pods that have not ended, and were not told to.
	Pods []*corev1.Pod
	// Idle is set if it runs nothing and is not going to: it is finished, suspended or scaled to zero.
	Idle bool

	state *observe.State
}

// AccountUsers returns the users of accounts in a state that are not being deleted, in order.
// A CronJob stands for its Jobs. A static pod has no account.
func AccountUsers(s *observe.State) []*AccountUser {
	var users []*AccountUser
	byObject := map[kube.Ref]*AccountUser{}
	add := func(object kube.Ref, source metav1.Object, spec *corev1.PodSpec, idle bool) {
		account := rbac.AccountOf(object.Namespace, spec)
		user := &AccountUser{Object: object, Spec: spec, Account: account, Idle: idle, state: s}
		user.ServiceAccount = observe.Find(s.ServiceAccounts, account.Namespace, account.Name)
		byObject[object] = user
		if source.GetDeletionTimestamp() == nil && source.GetAnnotations()[corev1.MirrorPodAnnotationKey] == "" {
			users = append(users, user)
		}
	}
	for _, cronJob := range s.CronJobs {
		add(kube.KindCronJob.Of(cronJob), cronJob, nextRunOf(cronJob), ptr.Deref(cronJob.Spec.Suspend, false))
	}
	for _, w := range s.Workloads {
		if TopOwner(w) == w.Object {
			add(w.Object, w.Source, w.Spec(), w.Desired == 0 || w.Task && w.RolledOut)
		}
	}
	for _, pod := range s.Pods {
		if pod.DeletionTimestamp != nil || podutil.IsPodTerminal(pod) {
			continue
		}
		owner := s.WorkloadOf(pod)
		if w := s.Workload(owner); w != nil {
			owner = TopOwner(w)
		} else if byObject[owner] == nil && owner.GroupKind().IsCustom() {
			add(owner, pod, &pod.Spec, false)
		}
		if user := byObject[owner]; user != nil {
			user.Pods = append(user.Pods, pod)
		}
	}
	slices.SortFunc(users, func(a, b *AccountUser) int { return a.Object.Compare(b.Object) })
	return users
}

func nextRunOf(cronJob *batchv1.CronJob) *corev1.PodSpec {
	return &cronJob.Spec.JobTemplate.Spec.Template.Spec
}

// TemplateLabels returns the labels of the next pod. For a custom resource it returns nil.
func (u *AccountUser) TemplateLabels() map[string]string {
	if w := u.state.Workload(u.Object); w != nil {
		return w.Template.Labels
	}
	cronJob := observe.Find(u.state.CronJobs, u.Object.Namespace, u.Object.Name)
	if cronJob == nil || !u.Object.Is(kube.KindCronJob) {
		return nil
	}
	return cronJob.Spec.JobTemplate.Spec.Template.Labels
}

// SameAccountUsers is a quick test that two states of one observer have the very same accounts and Secrets,
// and that no workload or CronJob is new or has a new template.
func SameAccountUsers(before, after *observe.State) bool {
	isNewWorkload := func(w *observe.Workload) bool {
		return TopOwner(w) == w.Object && w.NewTemplateSince(before.Workload(w.Object))
	}
	isNewCronJob := func(cronJob *batchv1.CronJob) bool {
		old := observe.Find(before.CronJobs, cronJob.Namespace, cronJob.Name)
		return old == nil || old != cronJob && !equality.Semantic.DeepEqual(nextRunOf(old), nextRunOf(cronJob))
	}
	return slices.Equal(before.ServiceAccounts, after.ServiceAccounts) && slices.Equal(before.Secrets, after.Secrets) &&
		!slices.ContainsFunc(after.Workloads, isNewWorkload) && !slices.ContainsFunc(after.CronJobs, isNewCronJob)
}

// MountsToken reports whether the next pod gets a token for the API. Admission mounts one unless the pod, or else its
// account, says not to: see shouldAutomount in k8s.io/kubernetes/plugin/pkg/admission/serviceaccount/admission.go.
func (u *AccountUser) MountsToken() bool {
	switch {
	case u.hasTokenVolume(u.Spec):
		return true
	case u.Spec.AutomountServiceAccountToken != nil:
		return *u.Spec.AutomountServiceAccountToken
	case u.ServiceAccount != nil:
		return ptr.Deref(u.ServiceAccount.AutomountServiceAccountToken, true)
	}
	return len(u.Pods) == 0 || u.HoldsToken()
}

// HoldsToken reports whether any of the present pods has a token for the API.
func (u *AccountUser) HoldsToken() bool {
	return slices.ContainsFunc(u.Pods, func(pod *corev1.Pod) bool { return u.hasTokenVolume(&pod.Spec) })
}

func (u *AccountUser) hasTokenVolume(spec *corev1.PodSpec) bool {
	return slices.ContainsFunc(spec.Volumes, func(volume corev1.Volume) bool {
		if volume.Secret != nil {
			secret := observe.Find(u.state.Secrets, u.Object.Namespace, volume.Secret.SecretName)
			return secret != nil && secret.Type == corev1.SecretTypeServiceAccountToken &&
				secret.Annotations[corev1.ServiceAccountNameKey] == u.Account.Name
		}
		return volume.Projected != nil && slices.ContainsFunc(volume.Projected.Sources, isAPIToken)
	})
}

// isAPIToken is false for a token whose audience is some other service, such as a cloud's.
func isAPIToken(source corev1.VolumeProjection) bool {
	token := source.ServiceAccountToken
	return token != nil && (token.Audience == "" || strings.Contains(token.Audience, "kubernetes.default"))
}

// Images returns the images that the next pod may have to pull, without repeats.
func (u *AccountUser) Images() []string {
	var images []string
	for container := range podutil.ContainerIter(u.Spec, podutil.InitContainers|podutil.Containers) {
		if container.ImagePullPolicy != corev1.PullNever && !slices.Contains(images, container.Image) {
			images = append(images, container.Image)
		}
	}
	return images
}
