package plan

import (
	"regexp"
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// Risk is the worst that a write could do beyond its own object. It says how closely to check the write.
type Risk int

// The risks, in rising order.
const (
	// Routine writes only say how a workload runs, is configured or is reached.
	Routine Risk = iota
	// MayDisrupt is the risk of a write that others may feel, such as one to a quota or a node's labels.
	MayDisrupt
	// MayDestroy is the risk of a write that deletes, scales down or touches storage.
	MayDestroy
)

// Risk returns the highest risk of the plan's steps. A drain deletes pods.
func (p Plan) Risk() Risk {
	if p.Drain != nil {
		return MayDestroy
	}
	risk := Routine
	for _, s := range p.Steps {
		risk = max(risk, s.Risk())
	}
	return risk
}

// Risk returns the risk of the edit as a whole.
func (e Edit) Risk() Risk {
	action := e.Action()
	switch {
	case action == report.Updated:
		risk := Routine
		for _, section := range ChangedSections(e.Content(e.Before), e.Content(e.After)) {
			risk = max(risk, e.RiskOf(section))
		}
		return risk
	case e.IsPolicy(), action == report.Created && e.isStorage():
		return MayDisrupt
	case action == report.Deleted:
		return MayDestroy
	}
	return Routine
}

// sectionsThatDelete has the sections by which a controller decides what to delete: owned objects,
// a StatefulSet's PersistentVolumeClaims, the pods on a node, or the fields and versions of custom resources.
var sectionsThatDelete = []Section{
	{"metadata", "ownerReferences"}, {"metadata", "finalizers"},
	{"spec", "persistentVolumeClaimRetentionPolicy"}, {"spec", "ordinals"}, {"spec", "taints"}, {"spec", "versions"},
}

// routineKinds has the kinds that only say how a workload runs, is configured or is reached.
var routineKinds = []kube.Kind{
	kube.KindDeployment, kube.KindStatefulSet, kube.KindDaemonSet, kube.KindReplicaSet, kube.KindReplicationController,
	kube.KindConfigMap, kube.KindSecret, kube.KindService,
}

// storageWords matches the fields of a custom resource that are likely to be about its data.
var storageWords = regexp.MustCompile(`(?i)storage|volume|persist|retention|reclaim|deletion`)

// RiskOf returns the risk of what an update does to one section.
func (e Edit) RiskOf(section Section) Risk {
	before, after := e.Content(e.Before), e.Content(e.After)
	isCustom := kube.IsCustomGroup(e.Group)
	mayCountPods := section == Replicas || isCustom || e.Is(kube.KindHorizontalPodAutoscaler)
	isAboutData := func(path string) bool { return section.Has(path) && storageWords.MatchString(path) }
	switch {
	case e.isStorage(), slices.Contains(sectionsThatDelete, section):
		return MayDestroy
	case mayCountPods && lowersANumber(section.valueIn(before), section.valueIn(after)):
		return MayDestroy
	case isCustom && slices.ContainsFunc(change.ChangedFields(before, after), isAboutData):
		return MayDestroy
	case e.Is(routineKinds...), e.Is(kube.KindNode) && section == Section{"spec", "unschedulable"}:
		return Routine
	}
	return MayDisrupt
}

// lowersANumber reports whether any whole number in a decoded JSON value has gone down, or has been removed.
func lowersANumber(before, after any) bool {
	switch was := before.(type) {
	case int64:
		now, _ := after.(int64)
		return now < was
	case map[string]any:
		now, _ := after.(map[string]any)
		for key, value := range was {
			if lowersANumber(value, now[key]) {
				return true
			}
		}
	case []any:
		now, _ := after.([]any)
		for i, value := range was {
			if i >= len(now) || lowersANumber(value, now[i]) {
				return true
			}
		}
	}
	return false
}

func (t Target) isStorage() bool {
	return t.Is(kube.KindPersistentVolumeClaim, kube.KindPersistentVolume, kube.KindStorageClass) ||
		t.Group == "snapshot.storage.k8s.io"
}

// HoldsData reports whether deleting the target may destroy data that anyone has put there, at any time.
func (t Target) HoldsData() bool {
	return t.Is(kube.KindPersistentVolumeClaim, kube.KindPersistentVolume, kube.KindNamespace,
		kube.KindCustomResourceDefinition)
}

// IsPolicy reports whether the target only says what is allowed, and holds no data.
func (t Target) IsPolicy() bool {
	return t.Group == admissionregistrationv1.GroupName ||
		t.Is(kube.KindResourceQuota, kube.KindLimitRange, kube.KindNetworkPolicy)
}
