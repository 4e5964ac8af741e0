package sandbox

import (
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// patience is how long a test waits for what should happen at once.
const patience = 20 * time.Second

// All addresses in these tests are from the ranges for documentation, or on loopback.
var (
	podIPv4 = netip.MustParseAddr("198.51.100.7")
	podIPv6 = netip.MustParseAddr("2001:db8:1::7")
)

func TestMain(m *testing.M) {
	switch {
	case IsHelper():
		os.Exit(HelperMain())
	case filepath.Base(os.Args[0]) == probeName:
		probeMain()
	default:
		m.Run()
	}
}

var whyNoSandbox = sync.OnceValue(func() error {
	binary, err := elf.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer binary.Close() //nolint:errcheck // it was only read
	if binary.Section(".interp") != nil {
		return errors.New("the test binary is the containers' program, so it must be built with CGO_ENABLED=0")
	}
	return Check(context.Background())
})

func needSandbox(t testing.TB) {
	t.Helper()
	if err := whyNoSandbox(); err != nil {
		t.Skip(err)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newPod returns a pod with an IP of each family, and the emptyDirs "cache" and "work".
func newPod(t testing.TB) *Pod {
	t.Helper()
	needSandbox(t)
	pod, err := NewPod(t.Context(), PodConfig{
		Hostname: "operator-0", IPs: []netip.Addr{podIPv4, podIPv6}, Dir: t.TempDir(),
		EmptyDirs: []string{"cache", "work"}, EmptyDirBytes: 4 << 20,
	})
	must(t, err)
	t.Cleanup(pod.Close)
	return pod
}

// files are the contents of files by their paths. A content that begins with "-> " makes a symlink.
type files map[string]string

func newDir(t testing.TB, contents files) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "sha256:a,b") // overlayfs gives a meaning to both marks
	must(t, os.Mkdir(dir, 0o700))
	for name, content := range contents {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			must(t, os.Symlink(target, path))
		} else {
			must(t, os.WriteFile(path, []byte(content), 0o600))
		}
	}
	return dir
}

// newImage returns a directory with the files and /bin/probe.
func newImage(t testing.TB, contents files) string {
	t.Helper()
	image := newDir(t, contents)
	binary, err := os.ReadFile("/proc/self/exe")
	must(t, err)
	must(t, os.MkdirAll(filepath.Join(image, "bin"), 0o755))
	must(t, os.WriteFile(filepath.Join(image, "bin", probeName), binary, 0o700))
	return image
}

// output is what a program has printed so far.
type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

func (o *output) await(t testing.TB, lines int) {
	t.Helper()
	eventually(t, "the program has printed", func() bool { return strings.Count(o.String(), "\n") >= lines })
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting until", what)
		}
	}
}

// start starts the probe with some steps, unless the container has a command.
func start(t testing.TB, pod *Pod, container Container, steps ...string) (*Process, *output) {
	t.Helper()
	printed := &output{}
	container.Output = printed
	if len(steps) > 0 {
		container.Command = append([]string{probeName}, steps...)
	}
	process, err := pod.Start(container)
	must(t, err)
	return process, printed
}

// step is something for the probe to do, and what must come of it.
type step struct{ do, want string }

// expect runs a container that does the steps.
func expect(t *testing.T, pod *Pod, container Container, steps ...step) {
	t.Helper()
	var arguments []string
	for _, s := range steps {
		arguments = append(arguments, s.do)
	}
	process, printed := start(t, pod, container, arguments...)
	if exit := process.Wait(); exit != (Exit{}) {
		t.Fatalf("the container ended with %+v, and printed:\n%s", exit, printed)
	}
	lines := strings.Split(printed.String(), "\n")
	for i, s := range steps {
		if lines[i] != s.want {
			t.Errorf("%s: got %q, want %q", s.do, lines[i], s.want)
		}
	}
}

func expectExit(t *testing.T, process *Process, want Exit) {
	t.Helper()
	if got := process.Wait(); got != want {
		t.Errorf("the container ended with %+v, want %+v", got, want)
	}
}
