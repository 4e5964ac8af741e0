package runner

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/imagecache"
)

// fixture is a runner, and all that its programs have reported.
type fixture struct {
	*testing.T
	*Runner
	output     map[ID]string
	exits      map[ID]*Exit
	unanswered map[ID][]string
}

func newFixture(t *testing.T, api string, images map[string]string) *fixture {
	t.Helper()
	cache := imagecache.Options{Dir: t.TempDir(), Offline: true, Files: images}
	r := New(t.Context(), Options{Dir: t.TempDir(), API: api, Images: cache})
	t.Cleanup(r.Close)
	return &fixture{t, r, map[ID]string{}, map[ID]*Exit{}, map[ID][]string{}}
}

func (f *fixture) start(spec Spec) {
	f.Helper()
	if problem := f.Start(spec).Problem; problem != "" {
		f.Fatal(problem)
	}
}

// await polls until done is true.
func (f *fixture) await(what string, done func() bool) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); {
		if time.Now().After(deadline) {
			f.Fatalf("still waiting until %s, with the output %v", what, f.output)
		}
		for _, news := range f.Poll(5 * time.Millisecond).Programs {
			f.output[news.ID] += string(news.Output)
			f.unanswered[news.ID] = append(f.unanswered[news.ID], news.Unanswered...)
			if news.Exit != nil {
				f.exits[news.ID] = news.Exit
			}
		}
	}
}

func (f *fixture) awaitOutput(id ID, text string) {
	f.Helper()
	f.await("it prints "+text, func() bool { return strings.Contains(f.output[id], text) })
}

// localSpec returns the spec of a pod whose program is a script of this machine.
func localSpec(t *testing.T, id ID, revision, script string) Spec {
	t.Helper()
	path := filepath.Join(t.TempDir(), "program")
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+script), 0o700); err != nil {
		t.Fatal(err)
	}
	return Spec{ID: id, Workload: kube.KindDeployment.Named("ops", "operator"), Revision: revision, Program: path}
}

func TestALocalProgramHasItsPodsSettingsAndNoneOfTheUsers(t *testing.T) {
	t.Setenv("AWS_SECRET_ACCESS_KEY", "of-the-user")
	t.Setenv("KUBECONFIG", "of-the-user")
	f := newFixture(t, "127.0.0.1:1", nil)
	spec := localSpec(t, 1, "a", `env; cat "$KUBECONFIG" "${1#--config=}" "$TMPDIR/certs/tls.crt"; exit 3`)
	spec.Token = "the-pods-token"
	spec.Volumes = []Volume{
		{Projected: true, Files: map[string]File{"settings": {Data: []byte("the settings\n")}}},
		{Projected: true, Files: map[string]File{"tls.crt": {Data: []byte("the certificate\n")}}},
	}
	spec.Main = Container{
		Args:   []string{"--config=/etc/operator/settings"},
		Env:    []string{"MODE=fast", "LD_PRELOAD=/etc/operator/settings", "KUBERNETES_SERVICE_HOST=10.96.0.1"},
		Mounts: []Mount{{Volume: 0, Path: "/etc/operator"}, {Volume: 1, Path: "/tmp/certs"}},
	}
	f.start(spec)
	f.await("it ends", func() bool { return f.exits[1] != nil })
	for _, want := range []string{
		"MODE=fast", "token: the-pods-token", "namespace: ops", "the settings", "the certificate",
	} {
		if !strings.Contains(f.output[1], want) {
			t.Errorf("it lacks %q", want)
		}
	}
	for _, unwanted := range []string{"of-the-user", "LD_PRELOAD", "KUBERNETES_SERVICE_HOST"} {
		if strings.Contains(f.output[1], unwanted) {
			t.Errorf("it has %q", unwanted)
		}
	}
	if f.exits[1].Code != 3 {
		t.Errorf("it exits with %+v", f.exits[1])
	}
}

func TestOneLocalProcessRunsForTheNewestTemplate(t *testing.T) {
	f := newFixture(t, "127.0.0.1:1", nil)
	const script = "echo started; sleep 600"
	old, replica, next := localSpec(t, 1, "a", script), localSpec(t, 2, "a", script), localSpec(t, 3, "b", script)
	f.start(old)
	f.awaitOutput(1, "started")
	f.start(replica)
	f.start(next)
	f.awaitOutput(3, "started")
	if f.output[2] != "" || f.exits[1] != nil {
		t.Errorf("a second process has run, or the first pod has been told of an exit: %v, %v", f.output, f.exits)
	}
	f.Stop(StopRequest{ID: 3, Kill: true})
	f.awaitOutput(2, "started")
}

func TestLocalArguments(t *testing.T) {
	got := localArguments(Container{
		Command: []string{"/manager", "controller"},
		Args: []string{
			"--leader-elect", "--enable-leader-election=true", "--leader-elect-lease=1", "--kubeconfig", "/root/config",
			"--master=https://prod", "--server-port=1",
		},
	})
	want := []string{
		"controller", "--leader-elect=false", "--enable-leader-election=false",
		"--leader-elect-lease=1", "--server-port=1",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNoPathOfAPodLeadsOutOfItsDirectory(t *testing.T) {
	f := newFixture(t, "127.0.0.1:1", nil)
	for name, edit := range map[string]func(*Spec){
		"a file":    func(s *Spec) { s.Volumes[0].Files["../../outside"] = File{} },
		"a subPath": func(s *Spec) { s.Main.Mounts[0].SubPath = "../../outside" },
	} {
		spec := localSpec(t, 1, "a", "")
		spec.Volumes = []Volume{{Projected: true, Files: map[string]File{}}}
		spec.Main.Mounts = []Mount{{Path: "/data"}}
		edit(&spec)
		if f.Start(spec).Problem == "" {
			t.Errorf("%s is taken", name)
		}
	}
	if _, err := os.Lstat(filepath.Join(f.options.Dir, "outside")); err == nil {
		t.Error("a file has been made outside")
	}
}
