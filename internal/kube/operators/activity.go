package operators

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubedry/kubedry/internal/kube"
)

// Activity is what the real program of one workload has done, in all of its pods.
// A Masked one holds no credential, and any other may.
type Activity struct {
	Workload kube.Ref
	// Images has the images that were run, in order. It is empty if Program is set.
	Images  []string `json:",omitempty"`
	Program string   `json:",omitempty"`
	// StaleImages has those that were taken from the cache because their registry did not answer.
	StaleImages []string `json:",omitempty"`
	// Wait is the Wait of the Settings.
	Wait time.Duration
	// Running counts the pods in which the program runs at present.
	Running int `json:",omitempty"`
	// FirstPassWithin is the wall-clock time for which a program that has just started may yet begin to reconcile.
	FirstPassWithin time.Duration `json:"-"`

	// GivenUp, if set, says why the program could not go on in a twin. Its pods have been simulated since.
	GivenUp Obstacle `json:",omitzero"`
	// WebhookFailed, if set, says why a call to its webhook was left to the stand-in.
	WebhookFailed Obstacle `json:",omitzero"`
	// Unanswered has what it has tried to reach, and the twin does not have.
	Unanswered []Destination `json:",omitempty"`
	// Complaint is the last line of its log that tells of a failed connection.
	Complaint string `json:",omitempty"`

	// Watches has the custom resources that it has listed or watched. Controls has those that it may also write.
	Watches  []schema.GroupResource        `json:",omitempty"`
	Controls []schema.GroupVersionResource `json:",omitempty"`

	// The remaining fields are about the time since the change began.

	// Writes counts its requests that asked for a change and were not refused, leases and events aside.
	// Until the change begins, it counts them from the start.
	Writes int `json:",omitempty"`
	// Refusals has the requests that the API server has begun to refuse, and has not accepted again.
	Refusals []Refusal `json:",omitempty"`
	// Errors has the last distinct errors in its log, less those that it had logged before.
	Errors []string `json:",omitempty"`
	// RepeatedError is the last error in its log that it had logged before too.
	RepeatedError string `json:",omitempty"`
	// LastWords is the end of the log of the last run that crashed.
	LastWords []string `json:",omitempty"`
}

// Obstacle is something that a twin lacks, and that an operator needs.
type Obstacle struct {
	// Reason is a sentence about the operator, and Message is what the operator itself has said.
	Reason  string
	Message string `json:",omitempty"`
}

// IsZero reports whether there is no obstacle.
func (o Obstacle) IsZero() bool { return o.Reason == "" }

// Destination is a name, an address or a pod that an operator has tried to reach.
type Destination struct {
	Name string
	// InCluster is set for a pod or a Service, whose application does not run in a twin.
	InCluster bool `json:",omitempty"`
	// SinceChange is set if it has been tried since the change began.
	SinceChange bool `json:",omitempty"`
}

// Refusal is the API server's answer to a request of an operator.
type Refusal struct {
	Verb string
	// Resource has its subresource, if any, as in pods/status.
	Resource  schema.GroupResource
	Namespace string `json:",omitempty"`
	Code      int
	Message   string
	// WasAllowed is set if the same kind of request had been accepted earlier.
	WasAllowed bool `json:",omitempty"`
}

// LacksApplication reports whether the operator has complained after trying to reach a pod or a Service.
func (a Activity) LacksApplication() bool {
	return a.Complaint != "" && slices.ContainsFunc(a.Unanswered, func(d Destination) bool { return d.InCluster })
}

// ControlsResource reports whether a resource is among Controls, in whatever version.
func (a Activity) ControlsResource(resource schema.GroupResource) bool {
	isIt := func(controlled schema.GroupVersionResource) bool { return controlled.GroupResource() == resource }
	return slices.ContainsFunc(a.Controls, isIt)
}

// maxMessage is how many bytes of a message are kept. Some operators log whole objects.
const maxMessage = 600

// Masked returns the activity with mask applied to all that the program or the API server has said.
// It shortens those texts only then, since a credential that is cut in two would no longer be recognised.
func (a Activity) Masked(mask func(string) string) Activity {
	clean := func(text string) string { return shortened(mask(text), maxMessage) }
	a.GivenUp = Obstacle{clean(a.GivenUp.Reason), clean(a.GivenUp.Message)}
	a.WebhookFailed = Obstacle{clean(a.WebhookFailed.Reason), clean(a.WebhookFailed.Message)}
	a.Complaint, a.RepeatedError = clean(a.Complaint), clean(a.RepeatedError)
	a.Errors, a.LastWords = slices.Clone(a.Errors), slices.Clone(a.LastWords)
	for _, lines := range [][]string{a.Errors, a.LastWords} {
		for i := range lines {
			lines[i] = clean(lines[i])
		}
	}
	a.Refusals, a.Unanswered = slices.Clone(a.Refusals), slices.Clone(a.Unanswered)
	for i := range a.Refusals {
		a.Refusals[i].Message = clean(a.Refusals[i].Message)
	}
	for i := range a.Unanswered {
		a.Unanswered[i].Name = clean(a.Unanswered[i].Name)
	}
	return a
}

// shortened cuts a text off at the first character that begins past a limit of bytes.
func shortened(text string, limit int) string {
	for i := range text {
		if i >= limit {
			return text[:i] + "..."
		}
	}
	return text
}

// Turn is what came of waiting for the operators.
type Turn struct {
	// Waited is on the wall clock.
	Waited time.Duration
	// WroteStatus is set if the wait ended because one of them wrote a status. WroteObject is for any other write.
	WroteStatus, WroteObject bool
}

// IsBookkeeping reports whether a write to a resource changes nothing that runs: an event, a Lease or a review.
func IsBookkeeping(resource schema.GroupResource) bool {
	isBuiltIn := !kube.IsCustomGroup(resource.Group)
	return isBuiltIn && (resource.Resource == "events" || resource.Resource == "leases" ||
		resource.Resource == "serviceaccounts/token" || strings.HasSuffix(resource.Resource, "reviews"))
}
