package behaviour

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/twin/assumptions"
	"github.com/kubedry/kubedry/internal/twin/internal/assumed"
)

const header = "apiVersion: kubedry/v1\nkind: Assumptions\n"

func TestFirstMatchWins(t *testing.T) {
	file, err := assumptions.Parse([]byte(header + `
images:
- {match: "*:broken", missing: true}
- {match: "shop/api:*", startup: 60s, cpu: 800m, memory: 700Mi, exit: {code: 1, after: 5m}}
nodes:
- {match: "worker-[12]", allowedUnsafeSysctls: [net.core.somaxconn]}
`))
	if err != nil {
		t.Fatal(err)
	}
	o := NewModel(file, &assumed.Log{})
	if !o.Image("host.test/shop/api:broken", "").Missing || !o.Image("shop/api:broken", "").Missing || o.Image("shop/api:2", "").Missing {
		t.Error("the wrong images are missing")
	}
	b := o.Predict(&corev1.Pod{}, &corev1.Container{Image: "shop/api:2"}, "")
	if b.Startup != time.Minute || b.MilliCPU != 800 || b.Memory != 700<<20 || b.Exit.Code != 1 || b.Exit.After.Duration != 5*time.Minute {
		t.Errorf("got %+v", b)
	}
	if len(o.AllowedUnsafeSysctls("worker-2")) != 1 || len(o.AllowedUnsafeSysctls("worker-3")) != 0 {
		t.Error("the wrong nodes allow the sysctl")
	}
}
