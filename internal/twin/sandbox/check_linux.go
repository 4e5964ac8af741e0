package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Check returns why no sandbox can be made here, with what to do about it, or nil if one can. It makes one to find out.
func Check(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "kubedry-sandbox-check-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // it holds only empty directories
	emptyImage := filepath.Join(dir, "image")
	if err := os.Mkdir(emptyImage, 0o755); err != nil {
		return err
	}
	pod, err := NewPod(ctx, PodConfig{Dir: dir, IPs: []netip.Addr{netip.MustParseAddr("192.0.2.1")}})
	if err != nil {
		return err
	}
	defer pod.Close()
	defer context.AfterFunc(ctx, pod.Close)()
	process, err := pod.Start(Container{Root: emptyImage, Command: []string{"/missing"}})
	if err != nil {
		return err
	}
	problem := process.Wait().StartError
	if ctx.Err() != nil {
		return ctx.Err()
	}
	// To execute the program is bwrap's last step, so all the others have worked if that is the one that fails.
	if !strings.HasPrefix(problem, "execvp /missing") {
		return fmt.Errorf("a trial sandbox failed: %s; it needs %s", problem, requirements)
	}
	return nil
}

const requirements = "Linux 5.14 and bubblewrap 0.6, or later (see docs/sandbox.md)"

func findBwrap() (string, error) {
	path, err := exec.LookPath("bwrap")
	if err != nil {
		return "", errors.New("a sandbox needs bubblewrap 0.6 or later, and no bwrap is on the PATH; " +
			"install it, as with \"apt install bubblewrap\" or \"dnf install bubblewrap\"")
	}
	return path, nil
}

// namespaceError explains that the kernel has refused to make namespaces, or to let the helper use them.
func namespaceError(cause error) error {
	return fmt.Errorf("a sandbox needs user namespaces, which are not allowed here (%w); %s",
		cause, namespaceAdvice(readSysctl))
}

func namespaceAdvice(sysctl func(name string) string) string {
	const inContainer = "if this is a container, start it with the options in docs/sandbox.md"
	switch {
	case sysctl("user.max_user_namespaces") == "0":
		return "allow them with \"sudo sysctl user.max_user_namespaces=10000\""
	case sysctl("kernel.unprivileged_userns_clone") == "0":
		return "allow them with \"sudo sysctl kernel.unprivileged_userns_clone=1\""
	case sysctl("kernel.apparmor_restrict_unprivileged_userns") == "1":
		return "AppArmor restricts them: give kubedry the profile in docs/sandbox.md, or on a CI runner use " +
			"\"sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0\"; " + inContainer
	default:
		return inContainer
	}
}

func sysctlPath(name string) string { return "/proc/sys/" + strings.ReplaceAll(name, ".", "/") }

// readSysctl returns "" for a setting that this kernel does not have.
func readSysctl(name string) string {
	value, _ := os.ReadFile(sysctlPath(name))
	return strings.TrimSpace(string(value))
}
