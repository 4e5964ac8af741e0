package sandbox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

func TestContainerHasNoPrivilege(t *testing.T) {
	t.Setenv("HOST_TOKEN", "the user's")
	inheritable, err := unix.Open(t.TempDir(), unix.O_RDONLY, 0)
	must(t, err)
	defer unix.Close(inheritable) //nolint:errcheck // it is a directory
	pod, image := newPod(t), newImage(t, nil)
	const none = "0000000000000000"
	for _, id := range []int{0, 65532} {
		expect(t, pod, Container{Root: image, UID: id, GID: id, Env: []string{"A=1", "PATH=/bin", "A=2=3"}},
			step{"identity", fmt.Sprintf("%d:%[1]d@operator-0 pid 1 session 1", id)},
			step{"env", "PATH=/bin A=2=3 PWD=/"},
			step{"inherited", "[0 1 2]"},
			step{"status CapPrm", none},
			step{"status CapAmb", none},
			step{"status NoNewPrivs", "1"}, // so no program that it executes gains any
			step{fmt.Sprint("find ", os.Getpid()), "ESRCH"},
			step{"userns", "EPERM"},
			// Without the filter, each of these calls would fail for its arguments, with another error.
			step{fmt.Sprint("syscall ", unix.SYS_UNSHARE, unix.CLONE_NEWUSER), "EPERM"},
			step{fmt.Sprint("syscall ", unix.SYS_CLONE3), "ENOSYS"},
			step{fmt.Sprint("syscall ", unix.SYS_KEYCTL), "ENOSYS"},
			step{fmt.Sprint("syscall ", unix.SYS_ADD_KEY), "ENOSYS"},
			step{fmt.Sprint("syscall ", unix.SYS_MEMFD_CREATE), "ENOSYS"},
			// The container is the owner of these if the test runs as root.
			step{"readonly /proc", "true"},
			step{"readonly /proc/sys", "true"},
			step{"readonly /dev/zero", "true"},
			step{"readonly /dev/stdin", "true"},
			step{"read /proc/self/oom_score_adj", "1000"},
		)
	}
}

// A container whose command is /proc/self/exe runs the host's bwrap, and so has a way to that file.
func TestBwrapIsReadOnly(t *testing.T) {
	pod := newPod(t)
	bwrap, err := findBwrap()
	must(t, err)
	bwrap, err = filepath.EvalSymlinks(bwrap)
	must(t, err)
	asTheHelperSeesIt := fmt.Sprintf("/proc/%d/root%s", pod.helper.Process.Pid, bwrap)
	if readOnly, err := probes["readonly"](asTheHelperSeesIt, ""); readOnly != "true" {
		t.Errorf("%s is not read-only: %v", bwrap, err)
	}
}

func TestProcHidesKeysAndWhatOnlyRootMayRead(t *testing.T) {
	pod := newPod(t)
	var steps []step
	for _, path := range []string{"/proc/keys", "/proc/slabinfo", "/proc/vmallocinfo"} {
		if _, err := os.Stat(path); err == nil {
			steps = append(steps, step{"read " + path, ""})
		}
	}
	expect(t, pod, Container{Root: newImage(t, nil)}, append(steps, step{"read /proc/self/comm", probeName})...)
}

func TestSeccompFilter(t *testing.T) {
	const native, allowed = unix.AUDIT_ARCH_X86_64, unix.SECCOMP_RET_ALLOW
	failure := func(errno unix.Errno) int { return unix.SECCOMP_RET_ERRNO | int(errno) }
	machine, err := bpf.NewVM(seccompFilter(native))
	must(t, err)
	for name, test := range map[string]struct {
		call, architecture, argument uint32
		want                         int
	}{
		"an ordinary call": {unix.SYS_READ, native, 0, allowed},
		"a 32-bit call":    {unix.SYS_READ, unix.AUDIT_ARCH_I386, 0, failure(unix.ENOSYS)},
		"an x32 call":      {1<<30 | unix.SYS_KEYCTL, native, 0, failure(unix.ENOSYS)},
		"a thread":         {unix.SYS_CLONE, native, unix.CLONE_VM | unix.CLONE_THREAD, allowed},
		"a user namespace": {unix.SYS_CLONE, native, unix.CLONE_VM | unix.CLONE_NEWUSER, failure(unix.EPERM)},
		"an IPv6 socket":   {unix.SYS_SOCKET, native, unix.AF_INET6, allowed},
		"a vsock":          {unix.SYS_SOCKET, native, unix.AF_VSOCK, failure(unix.EAFNOSUPPORT)},
	} {
		// This machine reads words as a network has them.
		data, err := binary.Append(nil, binary.BigEndian, []uint32{test.call, test.architecture, 0, 0, test.argument})
		must(t, err)
		if got, err := machine.Run(data); got != test.want {
			t.Errorf("%s: got %#x, %v; want %#x", name, got, err, test.want)
		}
	}
}

// hostProcesses returns the directories in /proc whose file of that name, such as cmdline, has the text.
func hostProcesses(name, text string) []string {
	paths, _ := filepath.Glob("/proc/[0-9]*/" + name)
	var found []string
	for _, path := range paths {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(text)) {
			found = append(found, filepath.Dir(path))
		}
	}
	return found
}

func TestEnvironmentReachesOnlyTheProgram(t *testing.T) {
	pod, marker := newPod(t), t.TempDir()
	// A loader would complain of the library, but the probe is static.
	container := Container{Root: newImage(t, nil), Env: []string{"TOKEN=" + marker, "LD_PRELOAD=/missing.so"}}
	_, printed := start(t, pod, container, "say ready", "sleep")
	printed.await(t, 1)
	if got := printed.String(); got != "ready\n" {
		t.Errorf("the output is %q", got)
	}
	if found := hostProcesses("cmdline", marker); len(found) > 0 {
		t.Errorf("the value is in the command line of %v", found)
	}
}

func TestExit(t *testing.T) {
	pod, container := newPod(t), Container{Root: newImage(t, nil)}
	process, _ := start(t, pod, container, "exit 1") // bwrap's own failures have this status too
	expectExit(t, process, Exit{Code: 1})
	process.Kill()

	process, printed := start(t, pod, container, "trap", "exit 3")
	printed.await(t, 1)
	process.Terminate()
	expectExit(t, process, Exit{Code: 3})

	process, _ = start(t, pod, container, "sleep")
	process.Kill()
	expectExit(t, process, Exit{Code: 137})
}

type failingWriter struct{}

func (failingWriter) Write([]byte) (int, error) { return 0, errors.New("full") }

func TestProgramOutlastsItsOutput(t *testing.T) {
	pod, long := newPod(t), "say "+strings.Repeat("x", 100_000)
	command := []string{probeName, long, long, long}
	process, err := pod.Start(Container{Root: newImage(t, nil), Command: command, Output: failingWriter{}})
	must(t, err)
	expectExit(t, process, Exit{})
}

func TestLimits(t *testing.T) {
	pod, image := newPod(t), newImage(t, nil)
	container := Container{Root: image, Limits: Limits{MemoryBytes: 64 << 20, DiskBytes: 4 << 20, Processes: 100}}
	for _, test := range []struct {
		steps []string
		want  string
	}{
		{[]string{"hold 80", "sleep"}, OverMemory},
		{[]string{"spawn hold 40", "spawn hold 40", "sleep"}, OverMemory},
		{[]string{"threads 120", "sleep"}, OverProcesses},
		{[]string{"spawn threads 60", "spawn threads 60", "sleep"}, OverProcesses},
	} {
		process, _ := start(t, pod, container, test.steps...)
		expectExit(t, process, Exit{Code: 137, OverLimit: test.want})
	}

	container.Mounts = []Mount{{Path: "/work", EmptyDir: "work"}, {Path: "/cache", EmptyDir: "cache"}}
	expect(t, pod, container,
		step{"fill /tmp/a 3", ok},
		step{"fill /bin/a 3", "ENOSPC"},
		step{"fill /dev/shm/a 3", "ENOSPC"},
		step{"fill /dev/a 3", "ENOSPC"},
		step{"fill /work/a 3", ok},
		step{"fill /cache/a 3", "ENOSPC"},
	)
	expect(t, pod, container, step{"fill /tmp/a 3", ok})
}

func TestActivity(t *testing.T) {
	pod, container := newPod(t), Container{Root: newImage(t, nil)}
	idle, printed := start(t, pod, container, "say ready", "sleep")
	printed.await(t, 1)
	eventually(t, "the sleeping program is quiet", func() bool {
		before := idle.Activity()
		time.Sleep(20 * time.Millisecond)
		return !before.Running && idle.Activity() == before
	})

	busy, _ := start(t, pod, container, "spawn spin", "sleep")
	var last Activity
	eventually(t, "the child's work is seen", func() bool {
		last = busy.Activity()
		return last.Running && last.CPU > 100*time.Millisecond
	})
	busy.Kill()
	busy.Wait()
	if got := busy.Activity(); got != (Activity{CPU: last.CPU}) {
		t.Errorf("after its end the activity is %+v, and before it was %+v", got, last)
	}
}

func TestNothingIsLeft(t *testing.T) {
	needSandbox(t)
	image := newImage(t, nil)
	for name, end := range map[string]func(*Pod, *Process){
		"the program is killed": func(_ *Pod, process *Process) { process.Kill(); process.Wait() },
		"the pod is closed":     func(pod *Pod, _ *Process) { pod.Close() },
		"the helper is killed": func(pod *Pod, _ *Process) {
			_ = pod.helper.Process.Kill()
			_ = unix.Waitid(unix.P_PID, pod.helper.Process.Pid, nil, unix.WEXITED|unix.WNOWAIT, nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			pod := newPod(t)
			process, printed := start(t, pod, Container{Root: image}, "spawn say "+pod.dir, "sleep")
			printed.await(t, 1)
			if len(hostProcesses("cmdline", pod.dir)) == 0 {
				t.Fatal("the test does not see the container")
			}
			end(pod, process)
			if left := hostProcesses("cmdline", pod.dir); len(left) > 0 {
				t.Errorf("these are left: %v", left)
			}
			expectExit(t, process, Exit{Code: 137})
			pod.Close()
			expectNames(t, filepath.Dir(pod.dir), "")
			if _, err := pod.Start(Container{}); !errors.Is(err, errPodGone) {
				t.Errorf("starting a container in a closed pod: %v", err)
			}
		})
	}
}

func TestNothingOutlivesTheParent(t *testing.T) {
	needSandbox(t)
	image := newImage(t, nil)
	for _, signal := range []syscall.Signal{unix.SIGINT, unix.SIGKILL} {
		dir, printed := t.TempDir(), &output{}
		parent := exec.CommandContext(t.Context(), filepath.Join(image, "bin", probeName), "parent "+dir+" "+image)
		parent.Stdout, parent.SysProcAttr = printed, &syscall.SysProcAttr{Setpgid: true}
		must(t, parent.Start())
		printed.await(t, 1)
		if len(hostProcesses("mountinfo", dir)) == 0 {
			t.Fatalf("the test does not see the helper: %s", printed)
		}
		must(t, unix.Kill(-parent.Process.Pid, signal)) // to the whole group, as a terminal does
		_ = parent.Wait()
		eventually(t, "no process and no mount is left", func() bool {
			return len(hostProcesses("cmdline", dir))+len(hostProcesses("mountinfo", dir)) == 0
		})
	}
}

func TestNewPodLeavesNothingWhenItFails(t *testing.T) {
	needSandbox(t)
	dir := t.TempDir()
	if _, err := NewPod(t.Context(), PodConfig{Dir: dir}); err == nil || !strings.Contains(err.Error(), "no IP") {
		t.Errorf("a pod with no IP: %v", err)
	}
	expectNames(t, dir, "")
}

func BenchmarkStart(b *testing.B) {
	needSandbox(b)
	container := Container{Root: newImage(b, nil)}
	for b.Loop() {
		pod := newPod(b)
		process, _ := start(b, pod, container, "exit 0")
		process.Wait()
		pod.Close()
	}
}

func BenchmarkActivity(b *testing.B) {
	process, printed := start(b, newPod(b), Container{Root: newImage(b, nil)}, "threads 8", "sleep")
	printed.await(b, 1)
	for b.Loop() {
		process.Activity()
	}
}
