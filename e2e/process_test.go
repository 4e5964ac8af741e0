package e2e

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still waiting until " + what)
		}
	}
}

func TestNothingOutlivesTheParent(t *testing.T) {
	skipIfShort(t)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			temp := t.TempDir()
			// Every process of the run inherits this pipe, so it ends when the last of them does.
			alive, held, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			cmd := exec.Command("kubedry", "cordon", "worker-1", "--against=lab", "--real-time")
			cmd.Env = append(os.Environ(), "TMPDIR="+temp, "KUBEDRY_HOME="+temp, "KUBEDRY_OFFLINE=1")
			// Its descriptor is far above those that a twin gets its sockets on.
			cmd.ExtraFiles = append(make([]*os.File, 60), held)
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			_ = held.Close()
			eventually(t, "etcd has started", func() bool {
				files, _ := filepath.Glob(filepath.Join(temp, "*", "etcd.db"))
				return len(files) > 0
			})

			_ = syscall.Kill(-cmd.Process.Pid, signal)
			_ = cmd.Wait()
			if signal == syscall.SIGINT && cmd.ProcessState.ExitCode() != 2 {
				t.Errorf("exit status %d, want 2", cmd.ProcessState.ExitCode())
			}
			_ = alive.SetReadDeadline(time.Now().Add(time.Minute))
			if _, err := io.ReadAll(alive); err != nil {
				t.Fatal("a process is left:", err)
			}
			if left, _ := os.ReadDir(temp); len(left) > 0 {
				t.Errorf("files are left: %v", left)
			}
		})
	}
}
