package behaviour

import (
	"testing"

	"github.com/kubedry/kubedry/internal/twin/registry"
)

func TestImageProfilesCountForLessThanRules(t *testing.T) {
	f := newFixture(t, `
images:
- {match: "postgres:*", startup: 5s}
- {match: "redis:*", exit: {code: 3}}
- {match: "mysql:*", memory: 10Mi, user: "9"}
- {match: "nginx:ours"}
profiles:
- {names: [acme/web], user: www, tags: ['v\d+']}
`)
	f.UseImageProfiles()
	predict := func(image string) Prediction { return f.predict(withImage(webPod("new", "a"), image)) }
	for image, want := range map[string]bool{
		"postgres:17": false, "redis:8": false, "mongo:8": false, "mysql:9": true, "acme/web:v1": true,
	} {
		wantEqual(f, "whether a profile decides for "+image, predict(image).ImageProfile != nil, want)
	}
	wantEqual(f, "whether mysql decides its memory", predict("mysql:9").ProgramDecidesMemory, false)
	wantEqual(f, "whether httpd does", predict("httpd:2").ProgramDecidesMemory, true)
	for image, want := range map[string]bool{"nginx:ours": false, "nginx:theirs": true, "acme/web:1": true} {
		wantEqual(f, "whether "+image+" is missing", f.Image(image, "linux/amd64").Missing, want)
	}
	for image, want := range map[string]string{"mysql:9": "9", "acme/web:v1": "www", "nginx": "0", "mongo": ""} {
		pod := withImage(webPod("new", "a"), image)
		wantEqual(f, "the user of "+image, f.ImageUser(pod, &pod.Spec.Containers[0], "linux/amd64"), want)
	}
}

func TestImageProfilesCountForLessThanTheSourceAndTheRegistry(t *testing.T) {
	f := newFixture(t, "")
	f.UseImageProfiles()
	f.learn(readyAfter(withImage(webPod("old", "a"), "postgres:ours"), 0))
	f.UseRegistry(func(q registry.Query) registry.Image { return registry.Image{Verified: q.Image == "nginx:2.0"} })
	for image, want := range map[string]bool{"postgres:ours": false, "nginx:2.0": false, "nginx:3.0": true} {
		wantEqual(f, "whether "+image+" is missing", f.Image(image, "linux/arm64").Missing, want)
	}
	f.setConfig("second")
	for image, want := range map[string]bool{"postgres:18": false, "busybox": true} {
		p := f.predict(withImage(webPod("new", "b"), image))
		wantEqual(f, "whether a profile decides for "+image, p.ImageProfile != nil, want)
	}
}
