package behaviour

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/securitycontext"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/registry"
)

// imageUsers has what the source's pods show of the users of their images, each by its qualified name.
type imageUsers struct {
	// root has the images that ran as UID 0 with no runAsUser.
	root sets.Set[string]
	// nonRoot has the images whose own user has passed a kubelet's check of runAsNonRoot. Another UID in a pod's status
	// proves less: the image may name that user by a word, which the check refuses.
	nonRoot sets.Set[string]
	// assigned has the namespaces in which admission gives containers a runAsUser, as OpenShift's does.
	assigned sets.Set[string]
}

func learnUsers(source Source) imageUsers {
	users := imageUsers{root: sets.New[string](), nonRoot: sets.New[string](), assigned: sets.New[string]()}
	templates := templatesOf(source)
	for _, pod := range source.Pods {
		for _, c := range containersThatRan(pod) {
			security := securitycontext.DetermineEffectiveSecurityContext(pod, c)
			reported := ptr.Deref(kube.ContainerStatusOf(pod, c.Name).User, corev1.ContainerUser{}).Linux
			switch {
			case security.RunAsUser != nil:
				owner := metav1.GetControllerOfNoCopy(pod)
				if owner != nil && leavesUser(templates[owner.UID], c.Name) {
					users.assigned.Insert(pod.Namespace)
				}
			case reported != nil && reported.UID == 0:
				users.root.Insert(kube.QualifiedImage(c.Image))
			case ptr.Deref(security.RunAsNonRoot, false) && !namesWindowsUser(security):
				users.nonRoot.Insert(kube.QualifiedImage(c.Image))
			}
		}
	}
	return users
}

func namesWindowsUser(security *corev1.SecurityContext) bool {
	return security.WindowsOptions != nil && security.WindowsOptions.RunAsUserName != nil
}

// templatesOf returns, by UID, the spec in the template of each controller whose pods were all made from it.
func templatesOf(source Source) map[types.UID]*corev1.PodSpec {
	templates := map[types.UID]*corev1.PodSpec{}
	for _, object := range source.Objects {
		switch owner := object.Value.(type) {
		case *appsv1.ReplicaSet:
			templates[owner.UID] = &owner.Spec.Template.Spec
		case *appsv1.StatefulSet:
			if owner.Status.UpdatedReplicas == owner.Status.Replicas {
				templates[owner.UID] = &owner.Spec.Template.Spec
			}
		case *appsv1.DaemonSet:
			if owner.Status.UpdatedNumberScheduled == owner.Status.CurrentNumberScheduled {
				templates[owner.UID] = &owner.Spec.Template.Spec
			}
		}
	}
	return templates
}

// leavesUser reports whether a template, which may be nil, has a container of that name and gives it no runAsUser.
func leavesUser(template *corev1.PodSpec, container string) bool {
	return template != nil && slices.ContainsFunc(template.Containers, func(c corev1.Container) bool {
		security := securitycontext.DetermineEffectiveSecurityContext(&corev1.Pod{Spec: *template}, &c)
		return c.Name == container && security.RunAsUser == nil
	})
}

// ImageUser returns the name or number of the user of a container's image, for a container that has runAsNonRoot and
// names no user itself. It returns "" if the user passes that check, or is taken to.
func (m *Model) ImageUser(pod *corev1.Pod, c *corev1.Container, platform string) string {
	rule, ruled := m.rule(c.Image)
	inRegistry := func() string {
		if ruled {
			return ""
		}
		return m.images.ask(registry.Query{Image: c.Image, Platform: platform, User: true}).User
	}
	users, qualified := m.images.users, kube.QualifiedImage(c.Image)
	switch {
	case rule.User != "":
		return rule.User
	case users.assigned.Has(pod.Namespace):
		m.assumed.Note("Admission gives new pods a runAsUser in these namespaces, as it gave the present ones",
			pod.Namespace)
		return ""
	case users.nonRoot.Has(qualified):
		return ""
	case users.root.Has(qualified) && c.ImagePullPolicy == corev1.PullAlways: // its tag may have moved since
		return cmp.Or(inRegistry(), "0")
	case users.root.Has(qualified):
		return "0"
	}
	user := cmp.Or(inRegistry(), m.userByProfile(c.Image))
	switch {
	case user != "":
	case strings.HasPrefix(platform, string(corev1.Windows)):
		m.assumed.Note("These images do not run as ContainerAdministrator, as runAsNonRoot requires", c.Image)
	default:
		m.assumed.Note("These images name a numeric user other than root, as runAsNonRoot requires", c.Image)
	}
	return user
}
