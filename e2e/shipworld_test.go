package e2e

import (
	"math/rand/v2"
	"strings"
	"text/template"
)

// world is what the manifests of a random case say.
type world struct {
	Namespace, Image, Setting string
	// These are of the StatefulSet.
	Replicas                int
	WhenScaled, WhenDeleted string
	// Gibibytes is the size of the Deployment's claim.
	Gibibytes int
	// Extras adds a Secret, a claim, and a StatefulSet that deletes its claims when it goes.
	Extras bool
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomWorld(random *rand.Rand, namespace string) world {
	return world{
		Namespace: namespace, Image: "nginx:stable", Setting: "old", Replicas: 1 + random.IntN(3), Gibibytes: 1,
		WhenScaled: oneOf(random, "Retain", "Delete", "Delete"), WhenDeleted: oneOf(random, "Retain", "Delete"),
	}
}

// changed returns a next release, which more often than not crashes.
func (w world) changed(random *rand.Rand) world {
	next := randomWorld(random, w.Namespace)
	next.Image = oneOf(random, "nginx:mainline", "busybox:1.36", "busybox:1.36")
	next.Setting, next.Gibibytes, next.Extras = "new", oneOf(random, 1, 2), oneOf(random, true, true, false)
	return next
}

func (w world) manifests() string { return w.render("all") }
func (w world) settings() string  { return w.render("settings") }

func (w world) render(name string) string {
	var text strings.Builder
	if err := worldTemplate.ExecuteTemplate(&text, name, w); err != nil {
		panic(err)
	}
	return text.String()
}

var worldTemplate = template.Must(template.New("all").Parse(`
{{- define "settings"}}
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: {{.Namespace}}, labels: {tier: scratch}}
data: {mode: {{.Setting}}}
{{end -}}
apiVersion: v1
kind: Namespace
metadata: {name: {{.Namespace}}}
---
{{template "settings" .}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: files, namespace: {{.Namespace}}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: {{.Gibibytes}}Gi}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: {{.Namespace}}, labels: {tier: scratch}}
spec:
  replicas: {{.Replicas}}
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenScaled: {{.WhenScaled}}, whenDeleted: {{.WhenDeleted}}}
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: "nginx:stable"}]}}
  volumeClaimTemplates:
  - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
{{- if .Extras}}
---
apiVersion: v1
kind: Secret
metadata: {name: extra, namespace: {{.Namespace}}}
stringData: {key: value}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: extra, namespace: {{.Namespace}}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: cache, namespace: {{.Namespace}}}
spec:
  persistentVolumeClaimRetentionPolicy: {whenDeleted: {{.WhenDeleted}}}
  selector: {matchLabels: {app: cache}}
  template: {metadata: {labels: {app: cache}}, spec: {containers: [{name: cache, image: "nginx:stable"}]}}
  volumeClaimTemplates:
  - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
{{- end}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app, namespace: {{.Namespace}}}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      containers: [{name: app, image: "{{.Image}}", envFrom: [{configMapRef: {name: settings}}]}]
      volumes: [{name: files, persistentVolumeClaim: {claimName: files}}]
`))
