package lab

import (
	"os"
	"strings"
	"testing"

	"github.com/kubedry/kubedry/internal/twin"
)

// lostLab returns a lab with the files that a daemon leaves behind when it is killed.
func lostLab(t *testing.T, home, name string) Lab {
	t.Helper()
	l, err := Named(home, name)
	check(t, err)
	check(t, os.MkdirAll(l.dir(), 0o700))
	api := twin.Endpoint{URL: "https://" + name + ".invalid", Token: "made-up"}
	check(t, l.writeAddress(twin.LabEndpoints{API: api}, "default"))
	return l
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one that says %q", err, part)
	}
}

func TestANameCannotLeaveTheHomeDirectory(t *testing.T) {
	for _, name := range []string{"", "..", "../other", "a/b", "Capital"} {
		_, err := Named(t.TempDir(), name)
		wantError(t, err, "a lab's name is")
	}
}

func TestFilesAloneDoNotMakeALabRun(t *testing.T) {
	l := lostLab(t, t.TempDir(), "one")
	if state := l.State(); state != Lost {
		t.Errorf("the state is %s", state)
	}
	wantError(t, l.Check(), "its process was killed")

	check(t, os.WriteFile(l.file(failureFile), []byte("the twin crashed"), 0o600))
	wantError(t, l.Check(), "is not running: the twin crashed")

	check(t, l.Down(t.Context()))
	wantError(t, l.Check(), `there is no lab "one"`)
	if exists(l.dir()) {
		t.Error("the lab's directory is still there")
	}
}

func TestChoose(t *testing.T) {
	home := t.TempDir()
	wantChosen := func(want Lab, kubeconfigs ...string) {
		t.Helper()
		if got, err := Choose(home, kubeconfigs); got != want {
			t.Errorf("got %v, %v, want the lab %s", got, err, want.Name)
		}
	}
	_, err := Choose(home, nil)
	wantError(t, err, "there is no lab")

	wantChosen(lostLab(t, home, "one"))

	two := lostLab(t, home, "two")
	_, err = Choose(home, nil)
	wantError(t, err, "there are several labs")

	wantChosen(lostLab(t, home, DefaultName))
	wantChosen(two, "elsewhere", two.Kubeconfig())
}
