package behaviour

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/twin/registry"
)

func withImage(pod *corev1.Pod, image string) *corev1.Pod {
	pod.Spec.Containers[0].Image = image
	return pod
}

func TestDefaults(t *testing.T) {
	f := newFixture(t, "")
	server := f.predict(webPod("new", "a"))
	wantEqual(f, "a server's exit", exitOf(server), "never")
	wantEqual(f, "its startup", server.Startup, 0)
	wantEqual(f, "whether its script decides", server.ScriptDecides, true)
	f.wantAssumed("were not verified or run", "web:1")

	job := jobPod("new")
	job.Spec.InitContainers = []corev1.Container{
		{Name: "init"},
		{Name: "sidecar", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)},
	}
	wantEqual(f, "a Job's exit", exitOf(f.predict(job)), "0 after 5s")
	wantEqual(f, "an init container's exit", exitOf(f.Predict(job, &job.Spec.InitContainers[0], "")), "0 after 1s")
	wantEqual(f, "a sidecar's exit", exitOf(f.Predict(job, &job.Spec.InitContainers[1], "")), "never")
}

func TestFirstMatchWins(t *testing.T) {
	f := newFixture(t, `
images:
- {match: "*:broken", missing: true}
- {match: "shop/api:*", startup: 60s, cpu: 800m, memory: 700Mi, exit: {code: 1, after: 5m}}
`)
	for image, missing := range map[string]bool{
		"host.test/shop/api:broken": true,
		"shop/api:broken":           true,
		"shop/api:2":                false,
	} {
		wantEqual(f, "whether "+image+" is missing", f.Image(image, "").Missing, missing)
	}
	p := f.predict(withImage(webPod("new", "a"), "shop/api:2"))
	wantEqual(f, "the startup", p.Startup, time.Minute)
	wantEqual(f, "the CPU", p.MilliCPU, 800)
	wantEqual(f, "the memory", p.Memory, 700<<20)
	wantEqual(f, "the exit", exitOf(p), "1 after 5m0s")
	wantEqual(f, "whether the script decides", p.ScriptDecides || p.ScriptDecidesCPU, false)
	wantEqual(f, "whether it decides the shutdown", p.ScriptDecidesShutdown, true)
}

func TestFileOverridesTheSource(t *testing.T) {
	f := newFixture(t, `images: [{match: "web:*", exit: {code: 7, after: 1m}}]`)
	f.learn(crashing(webPod("old", "a")))
	wantEqual(f, "the exit", exitOf(f.predict(webPod("new", "a"))), "7 after 1m0s")
}

func TestUnusedPatternsAreNoted(t *testing.T) {
	f := newFixture(t, "images: [{match: 'web:*'}, {match: 'wbe:*'}]\nnodes: [{match: absent}]")
	f.predict(webPod("new", "a"))
	f.NoteUnused()
	f.wantAssumed("matched nothing", "absent", "wbe:*")
}

func TestOnlyNewImagesAreLookedUp(t *testing.T) {
	f := newFixture(t, `images: [{match: "ruled:*"}]`)
	f.learn(readyAfter(webPod("old", "a"), 0))
	f.Image("met-before:1", "linux/amd64")
	var asked []string
	f.UseRegistry(func(q registry.Query) registry.Image {
		asked = append(asked, q.Image)
		return registry.Image{Verified: true, WrongArchitecture: true}
	})
	for _, image := range []string{"web:1", "docker.io/library/web:1", "met-before:1", "ruled:1"} {
		wantEqual(f, "the exit of "+image, exitOf(f.predict(withImage(webPod("new", "b"), image))), "never")
	}
	wantEqual(f, "the exit of web:2", exitOf(f.predict(withImage(webPod("new", "b"), "web:2"))), "255 after 0s")
	wantEqual(f, "what was asked", strings.Join(asked, " "), "web:2")
	f.wantAssumed("does not have these for their platform", "web:2 (linux/amd64)")
}

func TestAllowedUnsafeSysctls(t *testing.T) {
	f := newFixture(t, `nodes: [{match: "worker-[12]", allowedUnsafeSysctls: [net.core.somaxconn]}]`)
	podOn := func(node string) *corev1.Pod {
		pod := readyAfter(webPod("on-"+node, "a"), 0)
		pod.Spec.NodeName = node
		pod.Spec.SecurityContext = &corev1.PodSecurityContext{Sysctls: []corev1.Sysctl{{Name: "kernel.sem"}}}
		return pod
	}
	f.source.Kubelets = map[string]snapshot.KubeletConfig{
		"configured": {AllowedUnsafeSysctls: []string{"kernel.msgmax", "vm.not_namespaced"}},
	}
	f.learn(podOn("worker-2"), podOn("configured"), podOn("unread"))
	f.CopyNodeSettings("added", "unread")
	for node, want := range map[string]string{
		"worker-2":   "net.core.somaxconn",
		"worker-3":   "",
		"configured": "kernel.msgmax",
		"unread":     "kernel.sem",
		"added":      "kernel.sem",
	} {
		wantEqual(f, "the list of "+node, strings.Join(f.AllowedUnsafeSysctls(node), " "), want)
	}
}
