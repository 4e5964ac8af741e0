package diagnose

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// cause is a chain from a symptom to its root, which ends in Kubernetes' own words.
type cause struct {
	chain           []link
	reason, message string
	evidence        []string
	fix             string
	// related has the objects that have a part in the cause and are not in its chain.
	related []kube.Ref
	// missing is the object whose absence, or whose lack of a key, is the root.
	missing kube.Ref
	// pod is the one that the chain leads through, if any.
	pod *corev1.Pod
	// image is one that cannot be pulled, and exits is set if a container does not stay up.
	image string
	exits bool
	// transient is set if nothing is known to be wrong: it may only need time.
	transient bool
}

func (c cause) String() string {
	steps := textfmt.Each(c.chain, link.String)
	parts := slices.DeleteFunc([]string{strings.Join(steps, " → "), c.reason, strings.TrimSpace(c.message)}, func(s string) bool { return s == "" })
	return strings.Join(parts, ": ")
}

// whoWasRefused matches the start of a controller's message, which names its own pod.
var whoWasRefused = regexp.MustCompile(`^.*?(Error creating: |failed error: |is forbidden: )+(pods "[^"]*" is forbidden: )?`)

// root is the same for causes that differ only in the way to it.
func (c cause) root() string {
	return cmp.Or(c.missing.String(), c.reason+whoWasRefused.ReplaceAllString(c.message, ""))
}

// from puts objects at the head of the chain.
func (c cause) from(objects ...kube.Ref) cause { return c.fromLinks(chainOf(objects...)...) }

func (c cause) fromLinks(links ...link) cause {
	c.chain = slices.Compact(slices.Concat(links, c.chain))
	return c
}

// objects returns all that the cause leads through or to.
func (c cause) objects() []kube.Ref {
	objects := append([]kube.Ref{c.missing}, c.related...)
	for _, l := range c.chain {
		objects = append(objects, l.object)
	}
	return slices.DeleteFunc(objects, func(o kube.Ref) bool { return o.Name == "" })
}

func (c cause) explain(f report.Finding) report.Finding {
	f.Cause, f.Fix = c.String(), cmp.Or(f.Fix, c.fix, "If it is only slow, raise progressDeadlineSeconds. The timeline in --report json shows what it did.")
	f.Evidence = slices.Concat(f.Evidence, c.evidence)
	return f
}

func quote(e *corev1.Event) string { return e.Reason + ": " + strings.TrimSpace(e.Message) }

func because(reasons ...string) func(*corev1.Event) bool {
	return func(e *corev1.Event) bool { return slices.Contains(reasons, e.Reason) }
}

// explainWorkload says why w does not have all its pods, from the pod that tells the most.
func explainWorkload(s *observe.State, w *observe.Workload) cause {
	pods := slices.Clone(w.Pods)
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	vague := cause{
		chain: chainOf(w.Object), message: fmt.Sprintf("%d of %d pods are available", w.Available, w.Desired),
		transient: true,
	}
	var ended []*corev1.Pod
	for _, pod := range pods {
		if podutil.IsPodTerminal(pod) {
			ended = append(ended, pod)
		} else if why := explainPod(s, pod); !why.transient {
			return through(w, why)
		} else if !kube.IsServing(pod) {
			vague = through(w, why)
		}
	}
	if why, ok := failedCreate(s, w); ok {
		return why
	}
	if i := slices.IndexFunc(ended, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed }); i >= 0 {
		return through(w, explainPod(s, ended[i]))
	}
	return vague
}

// through leads a pod's cause back to its workload.
func through(w *observe.Workload, why cause) cause {
	if owner := metav1.GetControllerOfNoCopy(why.pod); owner != nil && w.Object.Is(kube.KindDeployment) {
		why = why.fromLinks(shortLink(kube.KindReplicaSet.Named(w.Object.Namespace, owner.Name)))
	}
	if w.Object.Is(kube.KindPod) {
		why.chain = why.chain[1:]
	}
	return why.from(subject(w), w.Object)
}

const reasonFailedCreate = "FailedCreate"

// failedCreate explains a controller whose pods the API server refuses.
func failedCreate(s *observe.State, w *observe.Workload) (cause, bool) {
	why := cause{chain: chainOf(subject(w), w.Object), reason: reasonFailedCreate}
	if e := s.Warning(w.Source.GetUID(), because(why.reason)); e != nil {
		why.message = e.Message
	}
	for _, rs := range s.ReplicaSets {
		if !metav1.IsControlledBy(rs, w.Source) {
			continue
		}
		if i := slices.IndexFunc(rs.Status.Conditions, func(c appsv1.ReplicaSetCondition) bool { return c.Type == appsv1.ReplicaSetReplicaFailure }); i >= 0 {
			why.chain, why.message = []link{linkTo(w.Object), shortLink(kube.KindReplicaSet.Of(rs))}, rs.Status.Conditions[i].Message
		}
	}
	why.missing, why.fix = missingIn(w.Object.Namespace, why.message), refusalFix(why.message)
	return why, why.message != "" && !w.RolledOut
}

// deadlineExceeded quotes a Deployment that has given up, if it has.
func deadlineExceeded(w *observe.Workload) []string {
	if d, ok := w.Source.(*appsv1.Deployment); ok {
		if c := deploymentutil.GetDeploymentCondition(d.Status, appsv1.DeploymentProgressing); c != nil && c.Status == corev1.ConditionFalse {
			return []string{c.Reason + ": " + c.Message}
		}
	}
	return nil
}
