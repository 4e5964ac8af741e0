package report

import (
	"encoding/json"
	"reflect"
	"strconv"
	"time"

	"github.com/kubedry/kubedry/internal/kube"
)

// Report is everything that a rehearsal found.
type Report struct {
	APIVersion string  `json:"apiVersion"`
	Kind       string  `json:"kind"`
	Verdict    Verdict `json:"verdict"`
	// Command is the kubectl command, with secret values masked.
	Command string `json:"command"`
	Source  Source `json:"source"`
	// Slice is set if only a part of the source was played.
	Slice *Slice `json:"slice,omitempty"`
	// WholeBecause says why a source that is large enough for a slice was played whole.
	WholeBecause string `json:"wholeBecause,omitempty"`
	// Played is the cluster time from the command's start to the timeline's end.
	Played      Duration     `json:"played"`
	Findings    []Finding    `json:"findings"`
	Preexisting []Finding    `json:"preexisting"`
	BlindSpots  []BlindSpot  `json:"blindSpots"`
	Assumptions []Assumption `json:"assumptions"`
	Changes     []Change     `json:"changes"`
	Workloads   []Workload   `json:"workloads"`
	Timeline    []Moment     `json:"timeline"`
	// Diff has the changes that were made through the API, each with its unified diff.
	Diff  []Difference `json:"diff,omitempty"`
	Chart Chart        `json:"chart,omitzero"`
	// Dependencies is the part of the dependency graph that the change affects.
	Dependencies []Dependency `json:"dependencies,omitempty"`
	// Operators has the workloads whose real programs ran in the twin.
	Operators []Operator `json:"operators,omitempty"`
	// Runs is set if the rehearsal was repeated.
	Runs Runs `json:"runs,omitzero"`
	// ProvenFix is set if --find-fix has found a way to make the change safe. FixSearch is set if it has searched.
	ProvenFix *Fix       `json:"provenFix,omitempty"`
	FixSearch *FixSearch `json:"fixSearch,omitempty"`
}

// Source is the cluster that the twin started as.
type Source struct {
	Name string `json:"name"`
	// Context, Server and Taken say where and when a copy was read.
	Context string    `json:"context,omitempty"`
	Server  string    `json:"server,omitempty"`
	Taken   time.Time `json:"taken,omitzero"`
	Version string    `json:"version"`
	// PlayedOn is the twin's version of Kubernetes, if that differs from Version.
	PlayedOn string `json:"playedOn,omitempty"`
	Nodes    int    `json:"nodes"`
	Pods     int    `json:"pods"`
}

// Slice is the part of the source that the change could reach.
type Slice struct {
	Nodes int `json:"nodes"`
	Pods  int `json:"pods"`
	// Plays is 1, and one more for each time that the change reached past the slice, which was then widened.
	Plays int `json:"plays"`
}

// PodsPlayed returns how many pods the twin started with.
func (r Report) PodsPlayed() int {
	if r.Slice != nil {
		return r.Slice.Pods
	}
	return r.Source.Pods
}

// Finding is something that happened, with its cause and what to do about it.
type Finding struct {
	Code     Code     `json:"code"`
	Severity Severity `json:"severity"`
	At       Duration `json:"at"`
	Object   kube.Ref `json:"object"`
	Summary  string   `json:"summary"`
	Cause    string   `json:"cause"`
	// Chain has the objects that the cause leads through, from the symptom to the root.
	Chain    []kube.Ref `json:"chain,omitempty"`
	Evidence []string   `json:"evidence"`
	Fix      string     `json:"fix"`
	// Victims has the callers and public hosts that stop working because of the finding, the direct ones first.
	Victims []Victim `json:"victims,omitempty"`
	// Location is the place in the command's manifests that the finding points to.
	Location Location `json:"location,omitzero"`
	// Allowed is set if the user has accepted the finding, so that it does not decide the verdict.
	Allowed bool `json:"allowed,omitempty"`
	// Because is the reason that the user gave for accepting the finding.
	Because string `json:"because,omitempty"`
	// Mended is set on a preexisting problem that the change fixed.
	Mended bool `json:"mended,omitempty"`
	// Runs is how many runs had the finding, if the rehearsal was repeated.
	Runs int `json:"runs,omitempty"`
}

// IsSame reports whether two findings have the same code and object, whatever their severity.
func (f Finding) IsSame(other Finding) bool { return f.Code == other.Code && f.Object == other.Object }

// Location is a line of a file. The file is named as it was on the command line.
type Location struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

func (l Location) String() string {
	if l.File == "" {
		return ""
	}
	return l.File + ":" + strconv.Itoa(l.Line)
}

// BlindSpot is something that the change touches and the twin cannot run.
type BlindSpot struct {
	Object  kube.Ref `json:"object,omitzero"`
	Summary string   `json:"summary"`
	Cause   string   `json:"cause,omitempty"`
	// Decisive is set if the outcome depends on the blind spot, which makes the verdict unknown unless it is allowed.
	Decisive bool `json:"decisive"`
	// Allowed is set if the user has accepted a decisive blind spot, so that it does not decide the verdict.
	Allowed bool `json:"allowed,omitempty"`
	// Because is the reason that the user gave for accepting the blind spot.
	Because string `json:"because,omitempty"`
}

// Decides reports whether the blind spot keeps the verdict from being safe.
func (b BlindSpot) Decides() bool { return b.Decisive && !b.Allowed }

// Assumption is one thing that the twin assumed, with the objects or images that it assumed it of.
type Assumption struct {
	Summary  string   `json:"summary"`
	Subjects []string `json:"subjects"`
}

// Action is what a command did to an object.
type Action string

// These are the actions.
const (
	Created Action = "created"
	Updated Action = "updated"
	Deleted Action = "deleted"
	Evicted Action = "evicted"
)

// Change is one object that the command wrote.
type Change struct {
	Object kube.Ref `json:"object"`
	Action Action   `json:"action"`
	// Fields has the paths that an update changed, and never their values.
	Fields []string `json:"fields,omitempty"`
	// By is the workload whose pod made the write, with kubectl or as an operator.
	// It is absent if the change itself did.
	By kube.Ref `json:"by,omitzero"`
}

// Workload says how many of a workload's pods were ready. A Job counts those that succeeded.
type Workload struct {
	Object      kube.Ref `json:"object"`
	Desired     int      `json:"desired"`
	ReadyBefore int      `json:"readyBefore"`
	ReadyLowest int      `json:"readyLowest"`
	ReadyAfter  int      `json:"readyAfter"`
}

// MomentsPerReason is how many entries with one reason, about one kind of object, a rehearsal's timeline has at most.
const MomentsPerReason = 50

// Moment is an entry of the timeline: a Kubernetes event, or a change in how many pods are ready.
type Moment struct {
	At      Duration `json:"at"`
	Object  kube.Ref `json:"object"`
	Reason  string   `json:"reason"`
	Message string   `json:"message"`
}

// Duration is cluster time, written to the second as in "4m10s".
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).Round(time.Second).String() }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	if err != nil {
		// The JSON decoder adds the field's name to an error of this type.
		return &json.UnmarshalTypeError{Value: strconv.Quote(string(text)), Type: reflect.TypeOf(parsed)}
	}
	return nil
}

// APIVersion is the apiVersion of every file that kubedry reads or writes.
const APIVersion = "kubedry/v1"

// Complete returns r as it is written in JSON: with its apiVersion and kind, and with [] for each empty list.
func (r Report) Complete() Report {
	r.APIVersion = APIVersion
	r.Kind = "Report"
	r.Findings = completeFindings(r.Findings)
	r.Preexisting = completeFindings(r.Preexisting)
	r.BlindSpots = nonNil(r.BlindSpots)
	r.Assumptions = nonNil(r.Assumptions)
	r.Changes = nonNil(r.Changes)
	r.Workloads = nonNil(r.Workloads)
	r.Timeline = nonNil(r.Timeline)
	return r
}

// nonNil returns a copy of a list that is never nil, so that JSON has [] and not null.
func nonNil[T any](list []T) []T { return append([]T{}, list...) }

// completeFindings returns a copy of findings in which no list is nil.
func completeFindings(findings []Finding) []Finding {
	findings = nonNil(findings)
	for i := range findings {
		findings[i].Evidence = nonNil(findings[i].Evidence)
	}
	return findings
}
