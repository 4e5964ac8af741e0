package ship

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/fakeapi"
	"github.com/kubedry/kubedry/internal/report"
)

const (
	badWebYAML = `{kind: StatefulSet, metadata: {name: web},
		spec: {template: {spec: {containers: [{name: app, image: bad}]}}}}`
	extraYAML = "{kind: ConfigMap, metadata: {name: extra}}"
)

var extra = kube.KindConfigMap.Named("shop", "extra")

// shipWithBadImage ships those objects together with the bad image. It checks that the image is rolled back,
// and that just those leftovers are left, each given as the start of its description.
func (f *fixture) shipWithBadImage(objects []string, leftovers ...string) {
	f.t.Helper()
	state := report.RolledBack
	if len(leftovers) > 0 {
		state = report.NeedsPerson
	}
	record := f.ship(f.apply(append(objects, badWebYAML)...), state, leftovers...)
	if f.hasBadImage() || len(record.Left) != len(leftovers) {
		f.t.Errorf("web is %v, and left is %+v", f.Get(web), record.Left)
	}
}

func TestWhatARollbackReverts(t *testing.T) {
	scenario(t, "service is restored before anything is rehearsed or deleted", func(f *fixture) {
		f.afterBadImage(func() { f.TakeWrites() })
		f.rollbackPrediction = func(plan.Plan) report.Report {
			f.wantWrites("patch ConfigMap shop/settings", "patch StatefulSet shop/web")
			return report.Report{}
		}
		f.shipWithBadImage([]string{extraYAML, "{kind: ConfigMap, metadata: {name: settings}, data: {a: new}}"})
		f.wantWrites("delete ConfigMap shop/extra")
		f.wantField(settings, "data.a", "old")
	})
	scenario(t, "not a claim or a namespace", func(f *fixture) {
		f.shipWithBadImage(
			[]string{
				"{kind: PersistentVolumeClaim, metadata: {name: data}}",
				"{kind: Namespace, metadata: {name: fresh}}",
			},
			"PersistentVolumeClaim shop/data is left as it is: deleting it could lose data, so that needs confirmation",
			"Namespace fresh is left as it is")
	})
	scenario(t, "not the one part whose rehearsal shows harm", func(f *fixture) {
		f.Policy.Allow = []report.Allowance{{Code: report.DataLoss}}
		f.rollbackPrediction = func(p plan.Plan) report.Report {
			if slices.ContainsFunc(p.Steps, func(s plan.Step) bool { return s.Object == extra }) {
				return report.Report{Findings: errorFinding(report.DataLoss, web)}
			}
			return report.Report{}
		}
		f.shipWithBadImage([]string{extraYAML, "{kind: ConfigMap, metadata: {name: harmless}}"},
			"ConfigMap shop/extra is left as it is: a rehearsal of taking it back finds DataLoss")
		f.wantField(kube.KindConfigMap.Named("shop", "harmless"), "kind", "")
	})
	scenario(t, "a part that does harm only until the cluster has recovered", func(f *fixture) {
		f.rollbackPrediction = func(plan.Plan) report.Report {
			f.rollbackPrediction = func(plan.Plan) report.Report { return report.Report{} }
			return report.Report{Findings: errorFinding(report.Outage, web)}
		}
		f.shipWithBadImage([]string{extraYAML})
		f.wantField(extra, "kind", "")
	})
	scenario(t, "not what another workload has come to use", func(f *fixture) {
		f.afterBadImage(func() {
			f.Set("kubectl", `{kind: Deployment, metadata: {name: idle},
				spec: {replicas: 0, template: {spec: {volumes: [{name: v, configMap: {name: extra}}]}}}}`)
		})
		f.shipWithBadImage([]string{extraYAML}, "shop/extra is left as it is: it is now used by Deployment shop/idle")
	})
	scenario(t, "not what has come to own something while the rollback was rehearsed", func(f *fixture) {
		f.rollbackPrediction = func(plan.Plan) report.Report {
			f.Set("kubectl", fmt.Sprintf("{kind: Secret, metadata: {name: owned, ownerReferences: [{uid: %s}]}}",
				f.Get(extra).GetUID()))
			return report.Report{}
		}
		f.shipWithBadImage([]string{extraYAML}, "taking it back would delete Secret shop/owned")
	})
	scenario(t, "not a field that someone has edited since", func(f *fixture) {
		f.afterBadImage(func() { f.Set("kubectl", "{kind: ConfigMap, metadata: {name: settings}, data: {a: theirs}}") })
		f.shipWithBadImage([]string{"{kind: ConfigMap, metadata: {name: settings}, data: {a: new, b: new}}"},
			"ConfigMap shop/settings is left as it is, at data: it has been edited since, at data.a")
		f.wantField(settings, "data", "map[a:theirs]")
	})
	scenario(t, "the other sections of an object if the server refuses one", func(f *fixture) {
		f.refuse(func(r fakeapi.Request) bool { return r.Verb == "patch" && strings.Contains(r.Body, `"a":"old"`) })
		f.shipWithBadImage([]string{"{kind: ConfigMap, metadata: {name: settings, labels: {x: z}}, data: {a: new}}"},
			"ConfigMap shop/settings is left as it is, at data: the server refuses to take it back")
		f.wantField(settings, "metadata.labels", "")
	})
	scenario(t, "nothing once a Job of the change has run", func(f *fixture) {
		f.afterBadImage(func() {
			f.Set("controller", `{kind: Job, metadata: {name: migrate},
				status: {succeeded: 1, conditions: [{type: Complete, status: "True"}]}}`)
		})
		f.ship(f.apply("{kind: Job, metadata: {name: migrate}}", badWebYAML),
			report.NeedsPerson, "not rolled back, because Job shop/migrate has run")
		f.wantWrites("create Job shop/migrate", "patch StatefulSet shop/web")
		if !f.hasBadImage() {
			f.t.Error("the old version is back")
		}
	})
	scenario(t, "a cluster that does not recover is not called rolled back", func(f *fixture) {
		f.afterWrite(web, func() { f.setPodsOfWeb(corev1.ConditionFalse) })
		f.ship(setBadImage, report.NeedsPerson, "not as ready as before: StatefulSet shop/web")
	})
}
