package rules

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func init() {
	register(Rule{
		Name:     "referencemissing",
		Serves:   onlyWhy,
		Codes:    []report.Code{report.Latent},
		Findings: missingReferences,
	})
}

// missingReferences finds the workloads and CronJobs that look well, and whose next pod needs something that is gone.
func missingReferences(e *evidence.Case) []Finding {
	var findings []Finding
	check := func(object kube.Ref, spec *corev1.PodSpec, next string) {
		if c, found := firstMissingReference(e, object, spec); found {
			summary := "All looks well now, but its next " + next + " will not start."
			f := Finding{Code: report.Latent, Object: object, Summary: summary, Cause: c}
			findings = append(findings, f.traced(e.After))
		}
	}
	for _, w := range e.After.Workloads {
		if w.RolledOut && w.Ready > 0 && !w.Task && !w.Object.Is(kube.KindPod) {
			check(w.Object, &w.Template.Spec, "pod")
		}
	}
	for _, cronJob := range e.After.CronJobs {
		if !ptr.Deref(cronJob.Spec.Suspend, false) && len(cronJob.Status.Active) == 0 {
			check(kube.KindCronJob.Of(cronJob), &cronJob.Spec.JobTemplate.Spec.Template.Spec, "run")
		}
	}
	return findings
}

func firstMissingReference(e *evidence.Case, user kube.Ref, spec *corev1.PodSpec) (cause.Cause, bool) {
	for _, reference := range kube.PodReferences(spec) {
		needed := reference.In(user.Namespace)
		_, unread := e.Gaps.ForUnreadKind(needed.GroupKind(), needed.Namespace)
		item, exists := e.ItemAfter(needed)
		satisfied := exists && (reference.Key == "" || hasKey(item.Object, reference.Key))
		if reference.Optional || unread || satisfied {
			continue
		}
		c := cause.Cause{
			Chain:   cause.Chain(user, needed),
			Message: "it does not exist",
			Missing: needed,
			Remedy:  cause.MissingRemedy(needed),
		}
		if exists {
			c.Message = "it has no key " + reference.Key
		}
		return c, true
	}
	return cause.Cause{}, false
}

func hasKey(object metav1.Object, key string) bool {
	switch o := object.(type) {
	case *corev1.Secret:
		return sets.KeySet(o.Data).Has(key) || sets.KeySet(o.StringData).Has(key)
	case *corev1.ConfigMap:
		return sets.KeySet(o.Data).Has(key) || sets.KeySet(o.BinaryData).Has(key)
	}
	return false
}
