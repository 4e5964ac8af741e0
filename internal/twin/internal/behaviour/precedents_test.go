package behaviour

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
)

func TestScriptThatWorkedIsSimulatedOnlyAfterAChange(t *testing.T) {
	endpoints := &discoveryv1.EndpointSlice{ObjectMeta: named("db-1"), Endpoints: []discoveryv1.Endpoint{{}}}
	endpoints.Labels = map[string]string{discoveryv1.LabelServiceName: "db"}

	for name, test := range map[string]struct {
		change                      func(*fixture, *corev1.Container)
		scriptDecides, hasPrecedent bool
	}{
		"nothing":   {func(*fixture, *corev1.Container) {}, false, true},
		"image":     {func(_ *fixture, c *corev1.Container) { c.Image = "web:2" }, false, true},
		"variable":  {func(_ *fixture, c *corev1.Container) { c.Env = []corev1.EnvVar{{Name: "A"}} }, true, true},
		"ConfigMap": {func(f *fixture, _ *corev1.Container) { f.setConfig("second") }, true, true},
		"Service":   {func(f *fixture, _ *corev1.Container) { f.must(f.endpointSlices.Delete(endpoints)) }, true, true},
		"command":   {func(_ *fixture, c *corev1.Container) { c.Command = []string{"other"} }, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "")
			f.must(f.endpointSlices.Add(endpoints))
			f.learn(readyAfter(webPod("old", "a"), 0), endpoints)
			pod := webPod("new", "b")
			test.change(f, &pod.Spec.Containers[0])
			p := f.predict(pod)
			wantEqual(f, "whether the script decides", p.ScriptDecides, test.scriptDecides)
			wantEqual(f, "whether there is a precedent", p.Precedent != nil, test.hasPrecedent)
		})
	}
}
