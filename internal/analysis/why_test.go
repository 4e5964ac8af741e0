package analysis

import (
	"slices"
	"testing"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/rules"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func TestEffectsAreReportedWithTheirRoot(t *testing.T) {
	service := kube.KindService.Named("shop", "web")
	webhook := kube.KindValidatingWebhookConfiguration.Named("", "guard")
	effectOf := func(object kube.Ref) *rules.Effect { return &rules.Effect{Of: []kube.Ref{object}} }
	findings := []rules.Finding{
		{Code: report.Latent, Object: webhook, Effect: effectOf(service)},
		{Code: report.Outage, Object: service, Effect: effectOf(web)},
		{Code: report.Outage, Object: kube.KindService.Named("shop", "api"), Effect: effectOf(api)},
		{Code: report.CrashLoop, Object: web, Cause: cause.Cause{Chain: cause.Chain(web), Message: "exit code 1"}},
	}
	answerFor := func(target kube.Ref) []report.Finding {
		e := &evidence.Evidence{Purpose: evidence.Why, Target: target}
		e.After = stateOf()
		return judgeWith(e, rules.Rule{}, findings...).Findings
	}

	all := answerFor(kube.Ref{})
	wantFindings(t, all, "error CrashLoop Deployment shop/web")
	if effects := all[0].Evidence; len(effects) != 2 {
		t.Errorf("got the evidence %q, want a line each for the Service and the webhook", effects)
	}
	wantFindings(t, answerFor(webhook), "error CrashLoop Deployment shop/web")
	wantFindings(t, answerFor(api))

	findings[3].Root = cause.Root{Object: login}
	ofWebhook := answerFor(webhook)
	wantFindings(t, ofWebhook, "error Latent "+webhook.String())
	if chain := ofWebhook[0].Chain; !slices.Equal(chain, []kube.Ref{webhook, service, web}) {
		t.Errorf("the chain is %v", chain)
	}
}

func TestStuckDeletionHeadsTheFindingsOfItsObject(t *testing.T) {
	for object, want := range map[kube.Ref]string{
		kube.KindDaemonSet.Named("shop", "logs"): "error DeletionStuck DaemonSet shop/logs",
		kube.KindNode.Named("", "a"):             "error Outage Node a",
	} {
		e := &evidence.Evidence{Purpose: evidence.Why, Observation: evidence.Observation{After: stateOf()}}
		result := judgeWith(e, rules.Rule{},
			rules.Finding{Code: report.Outage, Object: object},
			rules.Finding{Code: report.DeletionStuck, Object: object},
		)
		wantFindings(t, result.Findings, want)
	}
}
