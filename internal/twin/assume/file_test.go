package assume

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const header = "apiVersion: kubedry/v1\nkind: Assumptions\n"

func TestFirstMatchWins(t *testing.T) {
	file, err := Parse([]byte(header + `
images:
- {match: "*:broken", missing: true}
- {match: "shop/api:*", startup: 60s, cpu: 800m, memory: 700Mi, exit: {code: 1, after: 5m}}
nodes:
- {match: "worker-[12]", allowedUnsafeSysctls: [net.core.somaxconn]}
`))
	if err != nil {
		t.Fatal(err)
	}
	o := NewOracle(file, &Ledger{})
	if !o.Image("host.test/shop/api:broken", "").Missing || !o.Image("shop/api:broken", "").Missing || o.Image("shop/api:2", "").Missing {
		t.Error("the wrong images are missing")
	}
	b := o.Container(&corev1.Pod{}, &corev1.Container{Image: "shop/api:2"}, "")
	if b.Startup != time.Minute || b.MilliCPU != 800 || b.Memory != 700<<20 || b.Exit.Code != 1 || b.Exit.After.Duration != 5*time.Minute {
		t.Errorf("got %+v", b)
	}
	if len(o.AllowedUnsafeSysctls("worker-2")) != 1 || len(o.AllowedUnsafeSysctls("worker-3")) != 0 {
		t.Error("the wrong nodes allow the sysctl")
	}
}

func TestBadFilesSayWhy(t *testing.T) {
	for text, want := range map[string]string{
		"kind: Deployment":                                             "kind Assumptions",
		header + "images: [{missing: true}]":                           "images[0]: match is required",
		header + "images: [{match: '['}]":                              "syntax error",
		header + "images: [{match: a, startup: soon}]":                 `"soon"`,
		header + "images: [{match: a, startup: -1s}]":                  "negative",
		header + "images: [{match: a, exit: {code: 300}}]":             "300",
		header + "image: []":                                           `unknown field "image"`,
		header + "nodes: [{match: a, allowedUnsafeSysctls: [vm.foo]}]": "not known to be namespaced",
		header + "---\n" + header:                                      "one document",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
