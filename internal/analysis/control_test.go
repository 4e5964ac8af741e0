package analysis

import (
	"slices"
	"testing"
	"time"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func errorOf(code report.Code, object kube.Ref) report.Finding {
	return report.Finding{Code: code, Severity: report.Error, Object: object}
}

// reportOf returns the report of a change that wrote web, and was played for five minutes.
func reportOf(findings ...report.Finding) *report.Report {
	return &report.Report{
		Played:   report.Duration(5 * time.Minute),
		Changes:  []report.Change{{Object: web, Action: report.Updated}},
		Findings: findings,
	}
}

func TestControlIsPlayedOnlyForDoubt(t *testing.T) {
	steady, unsteady := Confounders{}, Confounders{Unsteady: true}
	if control := steady.Control(reportOf(errorOf(report.Outage, api))); control != nil {
		t.Errorf("a steady source needs no control twin, and got %+v", control)
	}
	if control := unsteady.Control(reportOf(errorOf(report.Outage, web))); control != nil {
		t.Errorf("what the change wrote needs no control twin, and got %+v", control)
	}
	emptyDir := report.Finding{Code: report.DataLoss, Severity: report.Warning, Object: api}
	if control := unsteady.Control(reportOf(emptyDir)); control != nil {
		t.Errorf("an emptyDir that a drain gives up needs no control twin, and got %+v", control)
	}
	if unsteady.Control(reportOf(errorOf(report.DataLoss, api))) == nil {
		t.Error("a volume may be lost without the change, and got no control twin")
	}
	control := unsteady.Control(reportOf(errorOf(report.Outage, api)))
	if control == nil || control.Played != 5*time.Minute+controlDrift {
		t.Errorf("got %+v, want a control twin that plays longer than the rehearsal", control)
	}
	steady.Diagnoses = []Diagnosis{latentOf(web, "")}
	control = steady.Control(reportOf(errorOf(report.Latent, web)))
	if control == nil || control.Played != 0 || !slices.Equal(control.Try, []kube.Ref{web}) {
		t.Errorf("got %+v, want a control twin that only tries %s", control, web)
	}
}

func TestDiscountOfFindings(t *testing.T) {
	outage, written := errorOf(report.Outage, api), errorOf(report.Outage, web)
	latent, stuck := errorOf(report.Latent, web), errorOf(report.DeletionStuck, api)
	warning := outage
	warning.Severity = report.Warning
	for name, test := range map[string]struct {
		found, inControl     report.Finding
		unsteady, discounted bool
	}{
		"the same":                     {outage, outage, true, true},
		"worse without the change":     {warning, outage, true, true},
		"milder without the change":    {outage, warning, true, false},
		"another code":                 {outage, errorOf(report.CrashLoop, api), true, false},
		"an object that was written":   {written, written, true, false},
		"a steady source":              {outage, outage, false, false},
		"a next pod in any source":     {latent, latent, false, true},
		"a deletion that never passes": {stuck, stuck, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := reportOf(test.found)
			control := report.Report{Findings: []report.Finding{test.inControl}}
			Confounders{Unsteady: test.unsteady}.Discount(r, control, nil)
			if (len(r.Preexisting) == 1) != test.discounted || len(r.Findings)+len(r.Preexisting) != 1 {
				t.Errorf("got the findings %+v and the pre-existing %+v", r.Findings, r.Preexisting)
			}
		})
	}
}

// latentOf returns the diagnosis of an object that the Latent finding of web speaks for.
func latentOf(object kube.Ref, why cause.Identity) Diagnosis {
	return Diagnosis{In: Heading{Code: report.Latent, Object: web}, Object: object, Cause: why}
}

func TestAnOldProblemExcusesOnlyItsOwnCause(t *testing.T) {
	inControl := []Diagnosis{latentOf(web, "gate")}
	for name, test := range map[string]struct {
		found      []Diagnosis
		discounted bool
	}{
		"the same cause":    {[]Diagnosis{latentOf(web, "gate")}, true},
		"no known cause":    {[]Diagnosis{latentOf(web, "")}, true},
		"another cause":     {[]Diagnosis{latentOf(web, "ConfigMap")}, false},
		"a second cause":    {[]Diagnosis{latentOf(web, "gate"), latentOf(web, "ConfigMap")}, false},
		"a second workload": {[]Diagnosis{latentOf(web, "gate"), latentOf(api, "gate")}, false},
	} {
		r := reportOf(errorOf(report.Latent, web))
		Confounders{Diagnoses: test.found}.Discount(r, *reportOf(errorOf(report.Latent, web)), inControl)
		if discounted := len(r.Findings) == 0; discounted != test.discounted {
			t.Errorf("%s: discounted is %t", name, discounted)
		}
	}
}

func TestDiscountListsAProblemOnce(t *testing.T) {
	crashLoop := errorOf(report.CrashLoop, api)
	r := reportOf(crashLoop)
	r.Preexisting = []report.Finding{crashLoop}
	Confounders{Unsteady: true}.Discount(r, report.Report{Preexisting: []report.Finding{crashLoop}}, nil)
	wantFindings(t, r.Findings)
	wantFindings(t, r.Preexisting, "error CrashLoop Deployment shop/api")
}

func TestDiscountOfBlindSpots(t *testing.T) {
	node := kube.KindNode.Named("", "a")
	for name, test := range map[string]struct {
		confounders       Confounders
		object, inControl kube.Ref
		decides           bool
	}{
		"an unsteady source":         {Confounders{Unsteady: true}, api, api, false},
		"an object that was tried":   {Confounders{Tried: []kube.Ref{api}}, api, api, false},
		"a steady source":            {Confounders{}, api, api, true},
		"another object":             {Confounders{Unsteady: true}, api, login, true},
		"an object that was written": {Confounders{Unsteady: true}, web, web, true},
		"an operator that was tried": {Confounders{Unsteady: true, Operators: []kube.Ref{api}}, api, api, true},
		"a cluster-scoped object":    {Confounders{Unsteady: true}, node, node, true},
	} {
		r := reportOf()
		r.BlindSpots = []report.BlindSpot{{Object: test.object, Decisive: true}}
		control := report.Report{BlindSpots: []report.BlindSpot{{Object: test.inControl, Decisive: true}}}
		test.confounders.Discount(r, control, nil)
		if decides := r.BlindSpots[0].Decisive; decides != test.decides {
			t.Errorf("%s: decisive is %t, want %t", name, decides, test.decides)
		}
	}
}
