package render

import (
	"fmt"
	"slices"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// This file lays out a finding for every format: its texts, its victims, and what it shares with other findings.

// detail is one labelled text of a finding, such as its cause. Without a label it continues the detail before it.
type detail struct{ Label, Text string }

// prefix returns the label with a colon after it, or nothing if there is no label.
func (d detail) prefix() string {
	if d.Label == "" {
		return ""
	}
	return d.Label + ": "
}

// detailLimits says how many items of a finding's lists a format has room for.
type detailLimits struct{ evidence, victims, hosts int }

// roomForAll cuts only what nobody would read through. The JSON report has the rest.
var roomForAll = detailLimits{evidence: 100, victims: 100, hosts: 100}

// details returns the texts that a finding has besides its summary.
func details(f report.Finding, limits detailLimits) []detail {
	all := []detail{{"in", f.Location.String()}, {"reason", f.Because}}
	all = append(all, victimDetails(f.Victims, limits)...)
	all = append(all, detail{"cause", f.Cause})
	all = append(all, labelled("seen", f.Evidence, limits.evidence)...)
	all = append(all, detail{"fix", f.Fix})
	return kube.Filter(all, func(d detail) bool { return d.Text != "" })
}

// labelled returns a detail for each of the first texts, and one that says how many were left out.
func labelled(label string, texts []string, limit int) []detail {
	var all []detail
	for _, text := range firstN(texts, limit) {
		all = append(all, detail{label, text})
	}
	if len(texts) > limit {
		all = append(all, detail{Text: andMore(len(texts) - limit)})
	}
	return all
}

func andMore(count int) string { return fmt.Sprintf("and %d more in --report json", count) }

// victimDetails names the public hosts that go down, then the direct victims, and then those further on.
// The hosts have a line of their own, so that they show however many victims are left out.
func victimDetails(victims []report.Victim, limits detailLimits) []detail {
	direct := kube.Filter(victims, func(v report.Victim) bool { return !v.Indirect })
	indirect := kube.Filter(victims, func(v report.Victim) bool { return v.Indirect })
	return slices.Concat(
		[]detail{{"public", textfmt.Some(publicHosts(victims), limits.hosts)}},
		labelled("hits", victimLines(direct, limits.victims), limits.victims),
		labelled("then", victimLines(indirect, limits.victims), limits.victims),
	)
}

// victimLines describes victims. If there is no room for all, each object gets one line before any gets a second.
func victimLines(victims []report.Victim, room int) []string {
	var first, further []string
	named := map[kube.Ref]bool{}
	for _, v := range victims {
		line := v.Object.String() + ": " + v.Summary
		if named[v.Object] && len(victims) > room {
			further = append(further, line)
		} else {
			first = append(first, line)
		}
		named[v.Object] = true
	}
	return append(first, further...)
}

// publicHosts returns the hosts of some victims, each once.
func publicHosts(victims []report.Victim) []string {
	return distinct(textfmt.Each(victims, func(v report.Victim) string { return v.Host }))
}

// callers names the victims that have no public host, each once, the direct ones first.
func callers(victims []report.Victim) []string {
	var direct, indirect []string
	for _, v := range victims {
		switch {
		case v.Host != "":
		case v.Indirect:
			indirect = append(indirect, v.Object.String())
		default:
			direct = append(direct, v.Object.String())
		}
	}
	return distinct(slices.Concat(direct, indirect))
}

// distinct returns the texts that are not empty, each once and in their order.
func distinct(texts []string) []string {
	return kube.Filter(textfmt.Distinct(texts), func(text string) bool { return text != "" })
}

// shownFinding is a finding without the texts that an earlier finding with the same cause has shown.
type shownFinding struct {
	report.Finding
	// Index is the finding's place among those of its report.
	Index int
}

// byCause groups the findings that have one cause, in the order of the first of each group.
// Only that first finding keeps the cause. The others keep the evidence, victims and fix that are news in the group.
func byCause(findings []report.Finding) [][]shownFinding {
	var groups [][]shownFinding
	groupOfCause := map[string]int{}
	for i, f := range findings {
		group, known := groupOfCause[f.Cause]
		if !known || f.Cause == "" {
			groupOfCause[f.Cause] = len(groups)
			groups = append(groups, []shownFinding{{f, i}})
			continue
		}
		f.Cause = ""
		for _, earlier := range groups[group] {
			f.Evidence = without(f.Evidence, earlier.Evidence)
			f.Victims = without(f.Victims, earlier.Victims)
			if f.Fix == earlier.Fix {
				f.Fix = ""
			}
		}
		groups[group] = append(groups[group], shownFinding{f, i})
	}
	return groups
}

func without[T comparable](items, shown []T) []T {
	return kube.Filter(items, func(item T) bool { return !slices.Contains(shown, item) })
}
