package ship

import (
	"context"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// The parts that go back were judged together, and each of the others does harm beside some of them.
func TestLargestHarmless(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		parts := rapid.SliceOfNDistinct(rapid.IntRange(0, 11), 1, 12, rapid.ID).Draw(t, "parts")
		harmful := rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, 11), 1, 2), 0, 3).Draw(t, "harmful together")
		harms := func(parts []int) bool {
			return slices.ContainsFunc(harmful, func(together []int) bool {
				return !slices.ContainsFunc(together, func(part int) bool { return !slices.Contains(parts, part) })
			})
		}
		var left []int
		rehearsals := 0
		kept, err := largestHarmless(context.Background(), parts, func(_ context.Context, parts []int) (objection, error) {
			rehearsals++
			if harms(parts) {
				return objection{reason: "harm"}, nil
			}
			return objection{}, nil
		}, func(_ objection, parts ...int) { left = append(left, parts...) })

		if err != nil || harms(kept) || len(kept)+len(left) != len(parts) {
			t.Fatalf("kept %v and left %v, with the error %v", kept, left, err)
		}
		for _, part := range left {
			if !harms(append(slices.Clone(kept), part)) {
				t.Fatalf("%d was left, though it does no harm beside %v", part, kept)
			}
		}
		if len(left) == 0 && rehearsals != 1 {
			t.Fatalf("a harmless rollback took %d rehearsals", rehearsals)
		}
	})
}

func TestHarmIn(t *testing.T) {
	own, theirs := kube.Ref{Kind: "Database", Name: "own"}, kube.KindDeployment.Named("", "theirs")
	finding := func(code report.Code, severity report.Severity, object kube.Ref) report.Report {
		return report.Report{Findings: []report.Finding{{Code: code, Severity: severity, Object: object, Allowed: true}}}
	}
	unknown := report.Report{BlindSpots: []report.BlindSpot{{Object: own, Decisive: true}}}
	for name, c := range map[string]struct {
		prediction report.Report
		risk       plan.Risk
		want       string
		mayPass    bool
	}{
		"an error of others":            {finding(report.Latent, report.Error, theirs), plan.MayDisrupt, "Latent", true},
		"a warning of others":           {finding(report.Outage, report.Warning, theirs), plan.MayDestroy, "", false},
		"its own error":                 {finding(report.CrashLoop, report.Error, own), plan.MayDestroy, "", false},
		"its own data":                  {finding(report.DataLoss, report.Error, own), plan.MayDisrupt, "DataLoss", false},
		"a refusal":                     {finding(report.Rejected, report.Error, own), plan.MayDisrupt, "Rejected", true},
		"unknown, with no data at risk": {unknown, plan.MayDisrupt, "", false},
		"unknown, with data at risk":    {unknown, plan.MayDestroy, "cannot tell", false},
	} {
		got := harmIn(c.prediction, map[kube.Ref]plan.Risk{own: c.risk})
		if (got.reason == "") != (c.want == "") || !strings.Contains(got.reason, c.want) || got.untilRecovered != c.mayPass {
			t.Errorf("%s: got %+v, want %q", name, got, c.want)
		}
	}
}

func TestAnUndoAfterALossIsNotCalledTakenBack(t *testing.T) {
	destroyed := &report.Outcome{Findings: []report.Finding{{Code: report.DataLoss, Severity: report.Error}}}
	for name, c := range map[string]struct {
		past, undo report.Shipment
		want       string
	}{
		"no loss":        {report.Shipment{}, report.Shipment{State: report.Shipped}, "taken back"},
		"by the change":  {report.Shipment{Outcome: destroyed}, report.Shipment{State: report.Shipped}, "not everything could come back"},
		"by the undo":    {report.Shipment{}, report.Shipment{State: report.Shipped, Losses: []string{"a claim"}}, "not everything could come back"},
		"a part is left": {report.Shipment{}, report.Shipment{State: report.NeedsPerson, Left: []report.Leftover{{}}, Outcome: &report.Outcome{}}, "a part of it"},
	} {
		if !noteUndo(&c.past, c.undo) || !strings.Contains(c.past.Advice, c.want) {
			t.Errorf("%s: got %q, want %q", name, c.past.Advice, c.want)
		}
	}
}
