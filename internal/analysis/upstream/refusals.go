package upstream

import (
	"encoding/json"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file reads the details out of the API server's refusals.

const (
	coreValidation = "k8s.io/kubernetes/pkg/apis/core/validation/validation.go"
	fieldErrors    = "k8s.io/apimachinery/pkg/util/validation/field/errors.go"
)

// What the API server says of an object that it cannot accept as it is.
var (
	IsInvalid         = message(" is invalid: ", apiErrors)
	ModifiedMeanwhile = message("has been modified", "k8s.io/apiserver/pkg/registry/generic/registry/store.go")
	ClaimShrinks      = message("field can not be less than", coreValidation)
	ClaimCannotGrow   = message("only dynamically provisioned pvc can be resized",
		admissionPlugins+"storage/persistentvolume/resize/admission.go")
	RollingUpdateWithRecreate = message("may not be specified when strategy `type`",
		"k8s.io/kubernetes/pkg/apis/apps/validation/validation.go")

	invalidValue  = message("Invalid value", fieldErrors)
	tooLong       = message("Too long", fieldErrors)
	setOnce       = message("may not change once set", coreValidation)
	podUpdates    = message("pod updates may not", coreValidation)
	priorityFixed = message("may not be changed in an update",
		"k8s.io/kubernetes/pkg/apis/scheduling/validation/validation.go")
	quotaFigures = message("requested: %s, used: %s, limited: %s", admission+"resourcequota/controller.go")
)

var (
	quotedValue = regexp.MustCompile(invalidValue.Text + `: [\[{].{80,}?[\]}]: (` + immutableData.Text + `)`)
	newClaims   = regexp.MustCompile(`spec\.volumeClaimTemplates: ` + invalidValue.Text + `: (\[.*)`)
	quotaLists  = regexp.MustCompile(strings.ReplaceAll(quotaFigures.Text, "%s", `(\S+)`))
	forbidsVerb = regexp.MustCompile(NotPermitted.Text + `\S+ (resource|path) `)
)

// LacksPermission reports whether a refusal is the authorizer's.
func LacksPermission(refusal string) bool { return forbidsVerb.MatchString(refusal) }

// DeniedByWebhook reports whether a webhook has answered a request, and denied it.
func DeniedByWebhook(refusal string) bool { return webhookDenial.MatchString(refusal) }

// ChangesFixedField reports whether a refusal is of an update to a field that can be set only once.
func ChangesFixedField(refusal string) bool {
	return Immutable.In(refusal) || setOnce.In(refusal) || podUpdates.In(refusal) || priorityFixed.In(refusal)
}

// NamesField reports whether the refusal of an invalid object blames the field with that path.
func NamesField(refusal, path string) bool { return strings.Contains(refusal, path+": ") }

// AnnotationsTooLong reports whether an object is refused for the size of its own annotations.
func AnnotationsTooLong(refusal string) bool {
	return strings.Contains(refusal, " metadata.annotations: "+tooLong.Text) ||
		strings.Contains(refusal, "[metadata.annotations: "+tooLong.Text)
}

// WithoutLongValues cuts the new values of immutable fields out of a refusal, where they are long.
// The server prints them in its internal form, which buries the name of the field.
func WithoutLongValues(refusal string) string { return quotedValue.ReplaceAllString(refusal, "$1") }

// RefusedClaimSizes returns the storage that each of a StatefulSet's refused volumeClaimTemplates requests, by name.
func RefusedClaimSizes(refusal string) map[string]resource.Quantity {
	var templates []struct {
		metav1.ObjectMeta
		Spec struct {
			Resources corev1.VolumeResourceRequirements
		}
	}
	if err := json.NewDecoder(strings.NewReader(submatch(newClaims, refusal, 1))).Decode(&templates); err != nil {
		return nil
	}
	sizes := map[string]resource.Quantity{}
	for _, template := range templates {
		sizes[template.Name] = template.Spec.Resources.Requests[corev1.ResourceStorage]
	}
	return sizes
}

// QuotaExcess has the figures of the resources for which a ResourceQuota has refused an object.
type QuotaExcess struct{ Requested, Used, Limited corev1.ResourceList }

// ExcessOverQuota returns the figures in a ResourceQuota's refusal, and reports whether it has any.
func ExcessOverQuota(refusal string) (QuotaExcess, bool) {
	lists := quotaLists.FindStringSubmatch(refusal)
	if lists == nil {
		return QuotaExcess{}, false
	}
	excess := QuotaExcess{resourceList(lists[1]), resourceList(lists[2]), resourceList(lists[3])}
	return excess, len(excess.Requested) > 0
}

var (
	mustSpecify = message("must specify %s", "k8s.io/kubernetes/pkg/quota/v1/evaluator/core/pods.go")
	// unspecified matches an entry of that message's list, such as "requests.cpu for: main".
	unspecified = regexp.MustCompile(` (?:requests\.)?(cpu|memory) for: `)
)

// RequestsThatQuotaNeeds returns the resources for which a ResourceQuota has refused a pod that does not request them.
func RequestsThatQuotaNeeds(refusal string) []corev1.ResourceName {
	if !FailedQuota.In(refusal) || !strings.Contains(refusal, strings.TrimSuffix(mustSpecify.Text, "%s")) {
		return nil
	}
	var names []corev1.ResourceName
	for _, entry := range unspecified.FindAllStringSubmatch(refusal, -1) {
		names = append(names, corev1.ResourceName(entry[1]))
	}
	return names
}

// resourceList reads a list such as "cpu=1,memory=2Gi".
func resourceList(text string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for entry := range strings.SplitSeq(text, ",") {
		name, amount, _ := strings.Cut(entry, "=")
		if quantity, err := resource.ParseQuantity(amount); err == nil {
			list[corev1.ResourceName(name)] = quantity
		}
	}
	return list
}
