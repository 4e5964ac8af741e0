package fix

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/kubedry/kubedry/internal/analysis/proposal"
	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/rehearse"
	"github.com/kubedry/kubedry/internal/report"
)

var web = kube.KindDeployment.Named("shop", "web")

const webManifest = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec:\n  image: new\n"

// setting returns the option that sets some fields of web's spec to "set".
func setting(fields ...string) proposal.Option {
	option := proposal.Option{Summary: "Set " + strings.Join(fields, " and ") + ".", Object: web}
	for _, field := range fields {
		option.Edits = append(option.Edits, proposal.SetTo(proposal.Fields("spec", field), "set"))
	}
	return option
}

// unsafeFor returns the outcome of a change of web's image that has a finding for each list of options.
func unsafeFor(proposals ...[]proposal.Option) rehearse.Outcome {
	var o rehearse.Outcome
	o.Report.Changes = []report.Change{{Object: web, Action: report.Updated, Fields: []string{"spec.image"}}}
	for i, options := range proposals {
		code := report.Code(fmt.Sprint("Code", i))
		o.Report.Findings = append(o.Report.Findings, report.Finding{Code: code, Severity: report.Error, Object: web})
		if len(options) > 0 {
			o.Proposals = append(o.Proposals, proposal.Proposal{Code: code, Object: web, Options: options})
		}
	}
	report.Policy{}.Decide(&o.Report)
	return o
}

// search runs a search in which world stands for the twin. world is told which fields the patched file sets.
func search(t *testing.T, world func(has func(field string) bool) rehearse.Outcome) report.Report {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("web.yaml", []byte(webManifest), 0o600); err != nil {
		t.Fatal(err)
	}
	files := Files{
		Documents: map[kube.Ref][]Document{web: {{Path: "web.yaml", Text: []byte(webManifest), Line: 1}}},
		Rebuild: func(_ context.Context, replaced map[string][]byte) (rehearse.ChangeSpec, error) {
			return rehearse.ChangeSpec{Kubectl: &kubectl.Invocation{Stdin: replaced["web.yaml"]}}, nil
		},
	}
	play := func(_ context.Context, change rehearse.ChangeSpec) (rehearse.Outcome, error) {
		has := func(field string) bool { return strings.Contains(string(change.Kubectl.Stdin), " "+field+": set\n") }
		if has("crash") {
			return rehearse.Outcome{}, errors.New("the twin has crashed")
		}
		return world(has), nil
	}
	original := world(func(string) bool { return false })
	if err := newSearcher(Search{Files: files}, original, play).run(t.Context(), &original.Report); err != nil {
		t.Fatal(err)
	}
	return original.Report
}

// unless returns the options of a finding that is still there.
func unless(isMended bool, options ...proposal.Option) [][]proposal.Option {
	if isMended {
		return nil
	}
	return [][]proposal.Option{options}
}

func TestSearch(t *testing.T) {
	type asker = func(field string) bool
	unplaceable := proposal.Option{Summary: "Edit an item.", Object: web}
	unplaceable.Edits = []proposal.Edit{proposal.SetTo(proposal.Fields("spec", "image").At(2), 1)}
	for name, test := range map[string]struct {
		world func(has asker) rehearse.Outcome
		// fix is the summary of the fix. Without one, said is in the account of the search.
		fix, said string
	}{
		"the smaller of two": {fix: "Set c.", world: func(has asker) rehearse.Outcome {
			return unsafeFor(unless(has("a") || has("c"), setting("a", "b"), setting("c"))...)
		}},
		"the one that leaves no warning": {fix: "Set a and b.", world: func(has asker) rehearse.Outcome {
			o := unsafeFor(unless(has("a") || has("c"), setting("c"), setting("a", "b"))...)
			if has("c") {
				o.Report.Findings = []report.Finding{{Severity: report.Warning}}
			}
			return o
		}},
		"a mixture of options": {fix: "Set a. Set d.", world: func(has asker) rehearse.Outcome {
			first, second := unless(has("a"), setting("a"), setting("b")), unless(has("d"), setting("c"), setting("d"))
			return unsafeFor(append(first, second...)...)
		}},
		"one finding behind another": {fix: "Set a. Set b.", world: func(has asker) rehearse.Outcome {
			return unsafeFor(append(unless(has("a"), setting("a")), unless(has("b") || !has("a"), setting("b"))...)...)
		}},
		"a needless part": {fix: "Set a.", world: func(has asker) rehearse.Outcome {
			return unsafeFor(append(unless(has("a"), setting("a")), unless(has("a"), setting("b"))...)...)
		}},
		"a part with no place": {fix: "Set a.", world: func(has asker) rehearse.Outcome {
			return unsafeFor(append(unless(has("a"), unplaceable), unless(has("a"), setting("a"))...)...)
		}},
		"no option": {said: "is known for Code0 of Deployment shop/web", world: func(asker) rehearse.Outcome {
			return unsafeFor(nil)
		}},
		"a twin that fails": {said: "the twin has crashed", world: func(asker) rehearse.Outcome {
			return unsafeFor(unless(false, setting("crash"))...)
		}},
		"an unknown verdict": {said: "Its outcome is unknown", world: func(has asker) rehearse.Outcome {
			o := unsafeFor(unless(has("a"), setting("a"))...)
			o.Report.BlindSpots = []report.BlindSpot{{Decisive: true}}
			report.Policy{}.Decide(&o.Report)
			return o
		}},
		"no end": {said: "ended at its limit", world: func(has asker) rehearse.Outcome {
			next := "a"
			for has(next) {
				next += "a"
			}
			return unsafeFor(unless(false, setting(next))...)
		}},
		"an undoing": {said: "undoes the change", world: func(has asker) rehearse.Outcome {
			if has("image") {
				return rehearse.Outcome{Report: report.Report{Verdict: report.Safe}}
			}
			return unsafeFor(unless(false, setting("image"))...)
		}},
		"a lost write": {said: "no longer reaches spec.image", world: func(has asker) rehearse.Outcome {
			if has("a") {
				return rehearse.Outcome{Report: report.Report{Verdict: report.Safe}}
			}
			return unsafeFor(unless(false, setting("a"))...)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := search(t, test.world)
			got := ""
			if r.ProvenFix != nil {
				got = r.ProvenFix.Summary
			}
			if got != test.fix || !strings.Contains(fmt.Sprint(r.FixSearch), test.said) || r.Verdict != report.Unsafe {
				t.Errorf("got the fix %q with the verdict %s, after %+v", got, r.Verdict, r.FixSearch)
			}
		})
	}
}

func TestOnlyAnUnsafeChangeIsSearched(t *testing.T) {
	for _, verdict := range []report.Verdict{report.Safe, report.Unknown} {
		outcome := unsafeFor(unless(false, setting("a"))...)
		outcome.Report.Verdict = verdict
		if err := (Search{}).Run(t.Context(), &outcome); err != nil || outcome.Report.FixSearch != nil {
			t.Errorf("%s: got %+v and %v", verdict, outcome.Report.FixSearch, err)
		}
	}
}

func TestAnAllowedFindingGetsNoCandidate(t *testing.T) {
	outcome := unsafeFor([]proposal.Option{setting("a")}, []proposal.Option{setting("b")})
	policy := report.Policy{Allow: []report.Allowance{{Code: "Code0"}}}
	policy.Decide(&outcome.Report)
	if got := candidate(nil).extensions(outcome, policy); len(got) != 1 || got[0].summary() != "Set b." {
		t.Errorf("got %+v", got)
	}
}
