// Package proposal turns the measures of findings into edits and commands, which a rehearsal can then prove.
//
// A proposal keeps the intent of the change. None deletes an object, loosens a budget, a quota or a security setting,
// or grants more than the change took away. Where several values could be meant and nothing tells which, there is no
// proposal: a twin would find a wrong guess safe too.
package proposal

import (
	"encoding/json"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// Proposal has the ways to remove one cause of a finding. Any one of them is meant to be enough.
type Proposal struct {
	// Code and Object are those of the finding.
	Code    report.Code
	Object  kube.Ref
	Options []Option
}

// Option is one way to remove a cause. It is about one object.
type Option struct {
	// Summary is one sentence or more.
	Summary string
	Object  kube.Ref
	Edits   []Edit `json:",omitempty"`
	// Commands are to be run before the change.
	Commands []Command `json:",omitempty"`
	// Spares, if set, is a field that the change writes without meaning to. Leaving it as it is undoes nothing.
	Spares Path `json:",omitempty"`
}

// Operation is what an edit does to the field at its path.
type Operation string

// These are the operations.
const (
	Set    Operation = "set"
	Remove Operation = "remove"
	// Append adds an item to a list, which need not exist.
	Append Operation = "append"
)

// Edit changes one field of an object.
type Edit struct {
	Operation Operation
	Path      Path
	Value     json.RawMessage `json:",omitempty"`
	// StartsList is set for an Append to a list that the object does not have yet.
	StartsList bool `json:",omitempty"`
}

// Command is a kubectl command about the object of its option, such as "scale deployment web --replicas=2".
type Command struct {
	Verb []string
	// Args follow the object's kind and name.
	Args  []string `json:",omitempty"`
	Flags []Flag   `json:",omitempty"`
}

// Flag is a flag of a Command.
type Flag struct{ Name, Value string }

// SetTo returns the edit that gives a field a value, which must have a JSON form.
func SetTo(path Path, value any) Edit { return Edit{Operation: Set, Path: path, Value: encoded(value)} }

// AppendTo returns the edit that adds an item, which must have a JSON form, to a list.
func AppendTo(path Path, item any) Edit {
	return Edit{Operation: Append, Path: path, Value: encoded(item)}
}

// Removal returns the edit that removes a field.
func Removal(path Path) Edit { return Edit{Operation: Remove, Path: path} }

// addTo is AppendTo for a list that may be empty.
func addTo(path Path, length int, item any) Edit {
	edit := AppendTo(path, item)
	edit.StartsList = length == 0
	return edit
}

func encoded(value any) json.RawMessage {
	data, _ := json.Marshal(value) // it is a part of an API object
	return data
}

// only returns the single option that makes some edits. It returns none if there are no edits.
func only(object kube.Ref, summary string, edits ...Edit) []Option {
	if len(edits) == 0 {
		return nil
	}
	return []Option{{Summary: summary, Object: object, Edits: edits}}
}

// proposer works out options from the states before and after a change.
type proposer struct{ *evidence.Evidence }

// For returns the options that carry out a measure, the best first. e is the evidence of a rehearsal.
func For(e *evidence.Evidence, m measure.Measure) []Option {
	p := proposer{e}
	switch m := m.(type) {
	case measure.StopOldPodsFirst:
		return p.stopOldPodsFirst(m)
	case measure.KeepReplicas:
		return p.keepReplicas(m)
	case measure.AddReplica:
		return p.addReplica(m)
	case measure.AddBudget:
		return p.addBudget(m)
	case measure.SetRequests:
		return p.setRequests(m)
	case measure.UseNodesWithSysctls:
		return p.useNodesWithSysctls(m)
	case measure.PreferNode:
		return p.preferNode(m)
	case measure.WaitForStart:
		return p.waitForStart(m)
	case measure.MoveProbes:
		return p.moveProbes(m)
	case measure.CorrectMemoryUnit:
		return p.correctMemoryUnit(m)
	case measure.FitHeap:
		return p.fitHeap(m)
	case measure.CorrectSubPath:
		return p.correctSubPath(m)
	case measure.MountAgain:
		return p.mountAgain(m)
	case measure.ReplacePlugin:
		return p.replacePlugin(m)
	case measure.MoveSubject:
		return p.moveSubject(m)
	case measure.SelectPods:
		return p.selectPods(m)
	case measure.LeaveOut:
		return p.leaveOut(m)
	case measure.CorrectTargetPorts:
		return p.correctTargetPorts(m)
	case measure.ReplaceBackend:
		return p.replaceBackend(m)
	case measure.MatchPort:
		return p.matchPort(m)
	case measure.AllowTraffic:
		return p.allowTraffic(m)
	}
	return nil
}
