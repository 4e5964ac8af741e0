package analysis

import (
	"slices"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/analysis/proposal"
	"github.com/kubedry/kubedry/internal/analysis/rules"
)

// remedy is a measure, with the finding that it is for.
type remedy struct {
	finding rules.Key
	measure measure.Measure
}

func remediesOf(findings []finding) []remedy {
	var remedies []remedy
	for _, f := range findings {
		causes := slices.Concat([]cause.Cause{f.Cause}, f.MoreCauses)
		for _, member := range f.members {
			causes = append(causes, member.Cause)
		}
		for _, why := range causes {
			for _, m := range why.Remedy.Measures {
				remedies = append(remedies, remedy{rules.Key{Code: f.Code, Object: f.Object}, m})
			}
		}
	}
	return remedies
}

// Proposals returns the ways to carry out the remedies of a rehearsal's findings. Some may repeat others.
func (r Result) Proposals(e *evidence.Evidence) []proposal.Proposal {
	var proposals []proposal.Proposal
	for _, each := range r.remedies {
		if options := proposal.For(e, each.measure); len(options) > 0 {
			key := each.finding
			proposals = append(proposals, proposal.Proposal{Code: key.Code, Object: key.Object, Options: options})
		}
	}
	return proposals
}
