package fix

import (
	"reflect"
	"slices"
	"strings"

	"github.com/kubedry/kubedry/internal/analysis/proposal"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/rehearse"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// candidate is options that are tried together, in the order in which they are carried out.
type candidate []choice

// choice is an option that was chosen among those of a proposal.
type choice struct {
	proposal.Option
	// others has the proposal's options after this one.
	others []proposal.Option
}

func isSame(a, b proposal.Option) bool { return reflect.DeepEqual(a, b) }

func (c candidate) has(option proposal.Option) bool {
	return slices.ContainsFunc(c, func(chosen choice) bool { return isSame(chosen.Option, option) })
}

func (c candidate) equals(other candidate) bool {
	isOnlyHere := func(chosen choice) bool { return !other.has(chosen.Option) }
	return len(c) == len(other) && !slices.ContainsFunc(c, isOnlyHere)
}

func (c candidate) summary() string {
	return strings.Join(textfmt.Each(c, func(chosen choice) string { return chosen.Summary }), " ")
}

// extensions returns the candidates that add to c an option for each cause that still makes its outcome unsafe.
// The first takes each proposal's first option, the second each one's second, and so on. Where a mixture is needed,
// the next round finds it: only the findings that remain are answered again.
func (c candidate) extensions(outcome rehearse.Outcome, policy report.Policy) []candidate {
	proposals := kube.Filter(outcome.Proposals, func(p proposal.Proposal) bool {
		return slices.ContainsFunc(outcome.Report.Findings, func(f report.Finding) bool {
			return f.Code == p.Code && f.Object == p.Object && policy.Fails(f)
		})
	})
	most := 0
	for _, p := range proposals {
		most = max(most, len(p.Options))
	}
	var all []candidate
	for turn := range most {
		extended := c
		for _, p := range proposals {
			i := min(turn, len(p.Options)-1)
			extended = extended.with(choice{p.Options[i], p.Options[i+1:]}, p.Options)
		}
		all = append(all, extended)
	}
	return all
}

// with returns c with a choice in place of its alternatives.
func (c candidate) with(chosen choice, alternatives []proposal.Option) candidate {
	if c.has(chosen.Option) {
		return c
	}
	kept := slices.DeleteFunc(slices.Clone(c), func(earlier choice) bool {
		return slices.ContainsFunc(alternatives, func(other proposal.Option) bool {
			return isSame(other, earlier.Option)
		})
	})
	return append(kept, chosen)
}

// withoutChoice returns c with the next alternative, or with nothing, in place of its choice at one place.
// It returns no candidate if the place is nil, or if nothing is left.
func (c candidate) withoutChoice(place *int) []candidate {
	if place == nil {
		return nil
	}
	others, changed := c[*place].others, slices.Clone(c)
	if len(others) > 0 {
		changed[*place] = choice{others[0], others[1:]}
		return []candidate{changed}
	}
	if len(c) == 1 {
		return nil
	}
	return []candidate{slices.Delete(changed, *place, *place+1)}
}

// reductions returns the candidates that lack one of c's options.
func (c candidate) reductions() []candidate {
	var all []candidate
	for i := 0; len(c) > 1 && i < len(c); i++ {
		all = append(all, slices.Delete(slices.Clone(c), i, i+1))
	}
	return all
}
