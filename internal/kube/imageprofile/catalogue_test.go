package imageprofile

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestBuiltinProfilesAreValidAndHaveSources(t *testing.T) {
	for i, profile := range builtinProfiles() {
		if err := profile.Validate(fmt.Sprint(i)); err != nil {
			t.Error(err)
		}
		if !strings.HasPrefix(profile.Source, "https://") {
			t.Errorf("%v has the source %q, want an https address", profile.Names, profile.Source)
		}
	}
}

func TestTags(t *testing.T) {
	const existing = `nginx nginx:1.7.9 nginx:1.14.2 nginx:1.40 nginx:stable-alpine3.24-slim nginx:1-perl
		docker.io/library/nginx:mainline httpd:2.4-alpine busybox:1.28 busybox:1.36.1-musl busybox:1.45 alpine:3
		alpine:3.24.1 alpine:edge redis:7.4-rc1 redis:8.10.1-alpine3.23 postgres:9.6.24 postgres:19beta3-trixie
		mysql:5.7 mysql:26.7.0-oraclelinux9 debian:12-slim debian:bookworm-20260803-slim ubuntu:24.04 ubuntu:noble
		registry.k8s.io/pause:3.10.1 registry.k8s.io/e2e-test-images/agnhost:2.40 registry.k8s.io/busybox:1.27.2
		mongo:no-such-tag example.com/nginx:ours nginx:ours@sha256:` +
		"0000000000000000000000000000000000000000000000000000000000000000"
	const missing = `nginx:this-tag-does-not-exist nginx:99 nginx:1.161 nginx:1.99 nginx:lastest nginx:v1.29
		docker.io/nginx:1.29-alpin busybox:9.99 busybox:1.99 httpd:3 alpine:3.99 redis:99 postgres:99 mysql:7
		nginx:latest-alpine debian:99 registry.k8s.io/pause:9.9 registry.k8s.io/e2e-test-images/agnhost`
	catalogue := NewCatalogue(nil)
	for images, want := range map[string]bool{existing: false, missing: true} {
		for image := range strings.FieldsSeq(images) {
			if got := catalogue.LacksTag(image); got != want {
				t.Errorf("LacksTag(%s) = %v", image, got)
			}
		}
	}
}

func TestMisspellings(t *testing.T) {
	catalogue := NewCatalogue([]Profile{{Names: []string{"mysqld"}}, {Names: []string{"note"}}})
	for images, want := range map[string]bool{
		"ngnix ngnix:1.29 docker.io/library/nginxx ngix busibox bussybx postgresql reddis ubunut": true,
		"nginx mongo nats node redmine httpie app web example.com/team/ngnix team/ngnix mysqld":   false,
	} {
		for image := range strings.FieldsSeq(images) {
			if got := catalogue.IsMisspelt(image); got != want {
				t.Errorf("IsMisspelt(%s) = %v", image, got)
			}
		}
	}
}

func TestNilCatalogueKnowsNothing(t *testing.T) {
	var none Catalogue
	if none.Of("nginx") != nil || none.LacksTag("nginx:99") || none.IsMisspelt("ngnix") {
		t.Error("a nil catalogue knows an image")
	}
}

func TestOwnProfilesExtendAndOverride(t *testing.T) {
	catalogue := NewCatalogue([]Profile{
		{Names: []string{"acme/web"}, Like: "nginx", Files: map[string]string{"/srv/a": "a"}},
		{Names: []string{"acme/web", "redis"}, User: "7"},
		{Names: []string{"busybox", "acme/tools"}, Like: "busybox", User: "8"},
	})
	web := catalogue.Of("acme/web:ours")
	if web.User != "0" || web.Files["/srv/a"] != "a" || web.Files["/etc/nginx/nginx.conf"] == "" ||
		web.ProgramFor(web.Command) == nil || catalogue.LacksTag("acme/web:ours") {
		t.Errorf("acme/web is %+v, want nginx with one more file and any tag", web)
	}
	if catalogue.Of("nginx").Files["/srv/a"] != "" {
		t.Error("nginx has a file of the profile that is like it")
	}
	if redis := catalogue.Of("redis"); redis.User != "7" || len(redis.Programs) > 0 {
		t.Errorf("redis is %+v, want nothing of the built-in profile", redis)
	}
	if box := catalogue.Of("busybox"); box.User != "8" || !box.Lacks("bash") || !catalogue.LacksTag("busybox:9") {
		t.Error("busybox has not kept its tags and executables with its new user")
	}
	if catalogue.Of("acme/tools").Lacks("bash") {
		t.Error("an image that is like busybox may have no more programs")
	}
}

func TestCommandOf(t *testing.T) {
	profile := Profile{Entrypoint: []string{"entry"}, Command: []string{"default"}}
	for want, c := range map[string]corev1.Container{
		"entry default": {},
		"entry arg":     {Args: []string{"arg"}},
		"own":           {Command: []string{"own"}},
		"own arg":       {Command: []string{"own"}, Args: []string{"arg"}},
	} {
		if got := profile.CommandOf(&c); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestBadProfilesNameTheField(t *testing.T) {
	const program = "names: [a]\nprograms:\n- names: [a]\n  "
	for text, want := range map[string]string{
		"user: a":                                      "p.names: at least one",
		"names: ['nginx:1']":                           `p.names[0]: "nginx:1" is not`,
		"names: ['acme/*']":                            "p.names[0]",
		"{names: [a], like: b}":                        `p.like: "b" has no built-in profile`,
		"{names: [a], tags: ['(']}":                    "p.tags[0]: error parsing regexp",
		`{names: [a], tags: ['\Q1.0']}`:                "p.tags[0]: error parsing regexp",
		"{names: [a], files: {a: b}}":                  `p.files: "a" is not`,
		"{names: [a], env: {'a=': b}}":                 "p.env",
		"{names: [a], programs: [{names: [/a]}]}":      "p.programs[0].names[0]",
		program + "ports: [0]":                         "p.programs[0].ports[0]: 0 is not",
		program + "memory: -1":                         "p.programs[0].memory",
		program + "requires: [{}]":                     "p.programs[0].requires[0].anyOf",
		program + "settings: {port: port}":             "p.programs[0].settings.port: \"port\" has no group",
		program + "http: {}":                           "p.programs[0].ports: a program with http",
		program + "http: {pages: [{path: healthz}]}":   "p.programs[0].http.pages[0].path",
		program + "http: {cpuPerRequest: 5m}":          "p.programs[0].http.cpuPerRequest",
		program + "settings: {files: [relative.conf]}": "p.programs[0].settings.files[0]",
	} {
		var profile Profile
		if err := yaml.UnmarshalStrict([]byte(text), &profile); err != nil {
			t.Fatal(err)
		}
		if err := profile.Validate("p"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
