package pullrequest

import (
	"testing"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

const twoDeployments = `
-- base/kustomization.yaml --
resources:
- cart.yaml
- web.yaml
-- base/cart.yaml --
apiVersion: apps/v1
kind: Deployment
metadata: {name: cart}
spec:
  replicas: 2
-- base/web.yaml --
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  template:
    spec:
      containers:
      - name: web
        image: nginx:1
-- prod/kustomization.yaml --
namePrefix: prod-
resources: [../base]
`

func TestLocate(t *testing.T) {
	web := kube.KindDeployment.Named("default", "prod-web")
	overlay := "-- prod/kustomization.yaml --\nnamePrefix: prod-\nresources: [../base]\n"
	for _, c := range []struct {
		name, base, edits string
		finding           report.Finding
		want              string
	}{{
		name: "the image of an overlay", base: twoDeployments,
		edits:   overlay + "replicas:\n- {name: cart, count: 7}\nimages:\n- name: nginx\n  newTag: broken\n",
		finding: report.Finding{Object: web, Cause: `ErrImagePull: "nginx:broken" was not found`},
		want:    "prod/kustomization.yaml:7",
	}, {
		name: "the field that the cause names, among several", base: twoDeployments,
		edits: overlay + "patches: [{path: web.yaml}]\n-- prod/web.yaml --\napiVersion: apps/v1\nkind: Deployment\n" +
			"metadata: {name: web}\nspec:\n  replicas: 3\n  template:\n    spec:\n      priorityClassName: urgent\n",
		finding: report.Finding{Object: web, Cause: "no PriorityClass with name urgent was found"},
		want:    "prod/web.yaml:8",
	}, {
		name: "the object's own file, and not another with the same edit", base: twoDeployments,
		edits: "-- base/cart.yaml --\napiVersion: apps/v1\nkind: Deployment\nmetadata: {name: cart}\nspec:\n  " +
			"replicas: 9\n" +
			"-- base/web.yaml --\napiVersion: apps/v1\nkind: Deployment\n# The shop.\nmetadata: {name: web}\n" +
			"spec:\n  replicas: 9\n" +
			"  template:\n    spec:\n      containers:\n      - name: web\n        image: nginx:1\n",
		finding: report.Finding{Object: web},
		want:    "base/web.yaml:6",
	}, {
		name: "the entry of a removed file", base: twoDeployments,
		edits:   "-- base/kustomization.yaml --\nresources:\n- cart.yaml\n-- base/web.yaml --\nDELETED\n",
		finding: report.Finding{Object: kube.KindService.Named("default", "shop"), Chain: []kube.Ref{web}},
		want:    "base/kustomization.yaml:2",
	}, {
		name: "a value of a chart", base: settingsChart,
		edits:   "-- chart/values.yaml --\na: default\nb: harmless\nmode: strict\n",
		finding: report.Finding{Object: kube.KindConfigMap.Named("default", "settings"), Cause: "strict is refused"},
		want:    "chart/values.yaml:3",
	}, {
		name: "a variable of Flux",
		base: "-- flux.yaml --\n" + fluxObject("Kustomization", "apps", "path: apps, targetNamespace: shop, "+fromGit+
			", postBuild: {substituteFrom: [{kind: ConfigMap, name: settings}]}") +
			"-- apps/a.yaml --\n" + configMap("a", "a: '${SIZE}'") +
			"-- settings.yaml --\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings, namespace: flux}\n" +
			"data:\n  SIZE: small\n",
		edits: "-- settings.yaml --\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings, namespace: " +
			"flux}\ndata:\n" +
			"  OTHER: x\n  SIZE: large\n",
		finding: report.Finding{Object: kube.KindConfigMap.Named("shop", "a")},
		want:    "settings.yaml:6",
	}, {
		name: "no line has changed", base: twoDeployments, finding: report.Finding{Object: web},
	}} {
		t.Run(c.name, func(t *testing.T) {
			request, _, err := render(t, Options{Base: enter(t, c.base, c.edits)})
			if err != nil {
				t.Fatal(err)
			}
			result := report.Report{Findings: []report.Finding{c.finding}}
			request.Locate(result)
			if got := result.Findings[0].Location.String(); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
