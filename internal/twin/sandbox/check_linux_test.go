package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

// The other tests are skipped if Check fails, so this one makes sure that it fails only for the machine's reasons.
func TestCheckPassesWhereBwrapWorks(t *testing.T) {
	trial := exec.Command("bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true")
	if err := trial.Run(); err != nil {
		t.Skip("bwrap does not work here:", err)
	}
	err := Check(t.Context())
	for _, machinesReason := range []string{"a sandbox needs", "veth", "overlayfs", "Unknown option"} {
		if err != nil && strings.Contains(err.Error(), machinesReason) {
			t.Skip(err)
		}
	}
	must(t, err)
}

func TestCheckWithoutBwrap(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	expectError(t, Check(t.Context()), "apt install bubblewrap")
}

func TestCheckWithAnOldBwrap(t *testing.T) {
	needSandbox(t)
	dir := t.TempDir()
	script := "#!/bin/sh\necho 'bwrap: Unknown option --json-status-fd' >&2\nexit 1\n"
	must(t, os.WriteFile(filepath.Join(dir, "bwrap"), []byte(script), 0o700))
	t.Setenv("PATH", dir)
	expectError(t, Check(t.Context()), "Unknown option --json-status-fd; it needs Linux 5.14 and bubblewrap 0.6")
}

func TestCheckWhereNamespacesAreForbidden(t *testing.T) {
	// A sandbox is such a place. Check never gets as far as to run this bwrap.
	pod, image := newPod(t), newImage(t, files{"bin/bwrap": "-> " + probeName})
	process, printed := start(t, pod, Container{Root: image}, "check")
	process.Wait()
	want := "a sandbox needs user namespaces, which are not allowed here (operation not permitted); "
	if got := printed.String(); !strings.HasPrefix(got, want) {
		t.Errorf("got %q, want %q and advice", got, want)
	}
}

func TestNamespaceAdviceNamesTheSetting(t *testing.T) {
	for setting, value := range map[string]string{
		"user.max_user_namespaces":                     "0",
		"kernel.unprivileged_userns_clone":             "0",
		"kernel.apparmor_restrict_unprivileged_userns": "1",
	} {
		advice := namespaceAdvice(func(name string) string { return map[string]string{setting: value}[name] })
		if !strings.Contains(advice, "sysctl "+setting) {
			t.Errorf("with %s=%s the advice is: %s", setting, value, advice)
		}
	}
}
