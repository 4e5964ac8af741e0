package operators

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// State is how far an operator has come with a custom resource.
type State int

// These are the states.
const (
	// Current is for a status that is about the present spec, and shows no trouble.
	Current State = iota
	// Undated is for a status that shows no trouble, and does not say which spec it is about.
	Undated
	// Absent is for a resource with no status.
	Absent
	// Behind is for a status that is about an older spec.
	Behind
	// Working is for a resource that is not ready, and has not failed.
	Working
	// Failed is for a resource that the operator says it cannot reconcile.
	Failed
)

// Standing is what the status of a custom resource says.
type Standing struct {
	State State
	// Message quotes the status. It is empty unless the resource Lags.
	Message string
}

// Lags reports whether the status says that the operator has work left, or has failed at it.
func (s Standing) Lags() bool { return s.State >= Behind }

// These follow Kubernetes' API conventions and sigs.k8s.io/cli-utils/pkg/kstatus, with the words that operators
// commonly use besides.
var (
	// goodConditions are true, and badConditions are not, when all is well.
	goodConditions = []string{"Ready", "Available", "Reconciled", "Synced", "Healthy", "Succeeded", "Accepted"}
	badConditions  = regexp.MustCompile(
		`^(Stalled|Degraded|Reconciling|NotReady|Invalid\w*|\w*(Error|Failed|Failure))$`)
	failureWords = regexp.MustCompile(
		`(?i)fail(ed|ure|ing)|error|invalid|not ?found|missing|forbidden|denied|unsupported|stalled`)
	waitingPhases = regexp.MustCompile(
		`(?i)pending|progressing|paused|degraded|waiting|creating|updating|initializing|provisioning|reconciling`)
)

// phaseFields has the fields of a status that sum it up in a word.
var phaseFields = []string{"phase", "state", "status"}

// condition has the fields that all forms of a condition have in common, as text.
type condition struct{ kind, status, reason, message string }

func (c condition) String() string {
	parts := []string{c.kind + "=" + c.status, c.reason, strings.TrimSpace(c.message)}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

func (c condition) showsTrouble() bool {
	return slices.Contains(goodConditions, c.kind) && c.status != "True" ||
		badConditions.MatchString(c.kind) && c.status == "True"
}

// StandingOf reads the status of a custom resource, of whatever kind.
func StandingOf(object *unstructured.Unstructured) Standing {
	status, _ := object.Object["status"].(map[string]any)
	if len(status) == 0 {
		return Standing{State: Absent}
	}
	conditions := conditionsIn(status)
	observed, isDated := observedGeneration(status)
	if object.Object["spec"] == nil { // it is a report, and the generation is that of what it reports on
		isDated = false
	}
	trouble := troubleIn(status, conditions)
	switch {
	case trouble.State == Failed: // many operators record a generation only once they have reconciled it
		return trouble
	case isDated && observed < object.GetGeneration():
		const format = "observedGeneration is %d, and generation is %d"
		return Standing{Behind, fmt.Sprintf(format, observed, object.GetGeneration())}
	case trouble.Lags():
		return trouble
	case isDated:
		return Standing{State: Current}
	}
	return Standing{State: Undated}
}

// troubleIn returns the worst that the conditions and the phase of a status say.
func troubleIn(status map[string]any, conditions []condition) Standing {
	var found Standing
	for _, c := range conditions {
		switch {
		case !c.showsTrouble():
		case failureWords.MatchString(c.kind + " " + c.reason):
			return Standing{Failed, c.String()}
		case !found.Lags():
			found = Standing{Working, c.String()}
		}
	}
	for _, field := range phaseFields {
		phase := textAt(status, field)
		detail := cmp.Or(textAt(status, "message"), textAt(status, field+"Reason"), textAt(status, "reason"))
		message := strings.TrimSuffix(phase+": "+detail, ": ")
		switch {
		case failureWords.MatchString(phase):
			return Standing{Failed, message}
		case waitingPhases.MatchString(phase):
			found = Standing{Working, message}
		}
	}
	return found
}

func conditionsIn(status map[string]any) []condition {
	items, _ := status["conditions"].([]any)
	var conditions []condition
	for _, item := range items {
		fields, _ := item.(map[string]any)
		conditions = append(conditions, condition{
			kind: textAt(fields, "type"), status: textAt(fields, "status"), reason: textAt(fields, "reason"),
			message: textAt(fields, "message"),
		})
	}
	return conditions
}

// observedGeneration returns the newest generation that a status names: by itself, or in an item of one of its lists,
// such as a condition.
func observedGeneration(status map[string]any) (newest int64, found bool) {
	texts := []string{textAt(status, "observedGeneration")}
	for _, field := range status {
		items, _ := field.([]any)
		for _, item := range items {
			fields, _ := item.(map[string]any)
			texts = append(texts, textAt(fields, "observedGeneration"))
		}
	}
	for _, text := range texts {
		if generation, err := strconv.ParseInt(text, 10, 64); err == nil {
			newest, found = max(newest, generation), true
		}
	}
	return newest, found
}

// textAt returns a field that is a string or a number, as text. Kinds differ in which they use for a generation.
func textAt(fields map[string]any, name string) string {
	switch value := fields[name].(type) {
	case string:
		return value
	case int64:
		return strconv.FormatInt(value, 10)
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	return ""
}
