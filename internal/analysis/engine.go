package analysis

import (
	"maps"
	"slices"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/progress"
	"github.com/kubedry/kubedry/internal/analysis/rules"
	"github.com/kubedry/kubedry/internal/kube"
)

// Judge returns the result for evidence of any purpose. It leaves the experiments of a rehearsal to JudgeExperiments,
// because what is worth trying depends on this result.
func Judge(e *evidence.Evidence) Result { return engine{rules.All()}.judge(e) }

// JudgeExperiments returns what the experiments of a rehearsal have shown.
func JudgeExperiments(e *evidence.Evidence) Result { return engine{rules.All()}.judgeExperiments(e) }

// engine judges with a list of rules, whose order does not matter.
type engine struct{ rules []rules.Rule }

// draft has results that are still typed.
type draft struct {
	findings   []finding
	blindSpots []rules.BlindSpot
	leads      []rules.Lead
}

// finding is a rule's finding on its way through the passes.
type finding struct {
	rules.Finding
	rule *rules.Rule
	// members has the findings that were merged into this one, if any.
	members []rules.Finding
	// unknownBecause, unless it is empty, makes the finding a blind spot.
	unknownBecause string
}

func (en engine) judge(e *evidence.Evidence) Result {
	c := evidence.NewCase(e)
	d := en.run(c)
	switch e.Purpose {
	case evidence.Rehearsal:
		result := d.result(c)
		result.BlindSpots = append(result.BlindSpots, unfinishedWork(c, result)...)
		before := en.preexisting(e)
		result.Preexisting = before.Findings
		result.Diagnoses = append(result.Diagnoses, before.Diagnoses...)
		return result
	case evidence.Ship:
		return d.blamed(c, affectedBy(c))
	case evidence.Why:
		return d.answer(c)
	case evidence.Health:
		result := d.result(c)
		result.BlindSpots = nil
		return result
	default:
		return d.result(c)
	}
}

func (en engine) judgeExperiments(e *evidence.Evidence) Result {
	experiments := *e
	experiments.Purpose = evidence.Experiment
	return en.judge(&experiments)
}

// run runs the rules that serve a case, and makes the passes that every purpose needs.
func (en engine) run(c *evidence.Case) draft {
	outputs := map[string]draft{}
	for i, rule := range en.rules {
		if slices.Contains(rule.Serves, c.Purpose) {
			outputs[rule.Name] = apply(&en.rules[i], c)
		}
	}
	// The passes keep the first of several findings, so the order must not depend on that of the rules.
	var d draft
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		d.findings = append(d.findings, outputs[name].findings...)
		d.blindSpots = append(d.blindSpots, outputs[name].blindSpots...)
		d.leads = append(d.leads, outputs[name].leads...)
	}
	slices.SortStableFunc(d.findings, func(a, b finding) int { return a.Code.Compare(b.Code) })

	if c.Purpose == evidence.Rehearsal || c.Purpose == evidence.Experiment { // nothing is missing from a real cluster
		if c.Change.Intent().InstalledBase {
			health := evidence.NewCase(evidence.OfHealth(c.Before, c.ItemsBefore))
			excuseAsInBase(d.findings, en.run(health).findings)
		}
		markUnknown(c, d.findings)
		weighOperators(c, d.findings)
	}
	adviseOnKeptSecrets(c, d.findings)
	d.findings = dropRedundant(mergeGroups(d.findings))
	if c.Purpose != evidence.Why { // there it must wait until the effects are resolved
		d.findings = joinVictims(d.findings)
	}
	return d
}

func apply(rule *rules.Rule, c *evidence.Case) draft {
	var d draft
	if rule.Findings != nil {
		for _, f := range rule.Findings(c) {
			d.findings = append(d.findings, finding{Finding: f, rule: rule})
		}
	}
	if rule.BlindSpots != nil {
		d.blindSpots = rule.BlindSpots(c)
	}
	if rule.Leads != nil {
		d.leads = rule.Leads(c)
	}
	return d
}

// preexisting returns what was broken before a change, and marks what the change has fixed.
func (en engine) preexisting(e *evidence.Evidence) Result {
	before := en.problems(e.Before, e.ItemsBefore)
	problems := before.Findings
	if len(problems) == 0 {
		return Result{}
	}
	remaining := map[kube.Ref]bool{}
	for _, f := range en.problems(e.After, e.ItemsAfter).Findings {
		remaining[f.Object] = true
	}
	for i, f := range problems {
		standing, isWorkload := e.Progress.Workloads[f.Object]
		problems[i].Mended = !remaining[f.Object] && (!isWorkload || standing.Status == progress.Settled)
	}
	return before
}

func (en engine) problems(s *observe.State, items []observe.Item) Result {
	return en.judge(evidence.OfHealth(s, items))
}
