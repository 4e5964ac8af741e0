// Package rules has the rules that turn evidence into findings and blind spots.
//
// A rule is a pure function of the evidence. It sees no other rule's results, so the order in which rules run does
// not matter. Where findings bear on each other, a rule says so in the fields of Finding, and package analysis acts
// on that in a later pass. A finding is always something that happened, never an opinion of a manifest.
//
// Each rule has a file of its own and registers itself there. CONTRIBUTING.md says how to add one.
package rules

import (
	"slices"
	"strings"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/report"
)

// Rule looks for one thing in the evidence. It has at least one of the functions Findings, BlindSpots and Leads.
type Rule struct {
	// Name is unique, and is the name of the rule's file.
	Name string
	// Serves has the purposes for which the rule runs.
	Serves []evidence.Purpose
	// Codes has every code that Findings can return. A new code needs no other declaration.
	Codes []report.Code

	Findings   func(*evidence.Case) []Finding
	BlindSpots func(*evidence.Case) []BlindSpot
	Leads      func(*evidence.Case) []Lead

	// Merge, if set, makes one finding of all the rule's findings that have the same Group.
	Merge func(group []Finding) Finding
}

// The sets of purposes that several rules serve.
var (
	// anyChange is for what a change does to a cluster, be that a twin or a real one.
	anyChange = []evidence.Purpose{evidence.Rehearsal, evidence.Ship}
	// anyTrouble is for what is wrong whether or not a change made it so.
	anyTrouble = []evidence.Purpose{evidence.Rehearsal, evidence.Ship, evidence.Health, evidence.Why}

	onlyRehearsal  = []evidence.Purpose{evidence.Rehearsal}
	onlyExperiment = []evidence.Purpose{evidence.Experiment}
	onlyWhy        = []evidence.Purpose{evidence.Why}
)

var registered []Rule

func register(rule Rule) { registered = append(registered, rule) }

// All returns every rule, by name.
func All() []Rule {
	return slices.SortedFunc(slices.Values(registered), func(a, b Rule) int { return strings.Compare(a.Name, b.Name) })
}

// Codes returns every code that a rule can report, in the order of a report.
func Codes() []report.Code {
	var codes []report.Code
	for _, rule := range registered {
		codes = append(codes, rule.Codes...)
	}
	slices.SortFunc(codes, report.Code.Compare)
	return slices.Compact(codes)
}
