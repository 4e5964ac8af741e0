package vfs

import (
	"errors"
	"flag"
	"os"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

// Moving things about, also between two mounts that overlap, loses nothing and makes no cycle.
func TestRenameKeepsEveryByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		root := NewDir(0o755)
		files := New(Mount{Node: root}, Mount{Path: "/alias", Node: root.Ensure("a")})
		name := rapid.Custom(func(t *rapid.T) string {
			step := rapid.SampledFrom([]string{"a", "b", "alias", "..", "."})
			return strings.Join(rapid.SliceOfN(step, 1, 3).Draw(t, "steps"), "/")
		})
		for range 5 {
			_ = files.MkdirAll(name.Draw(t, "dir"))
			_ = files.WriteFile(name.Draw(t, "file"), "content")
		}
		before := root.Size()
		for range 10 {
			from, to := name.Draw(t, "from"), name.Draw(t, "to")
			if _, err := files.Stat(to); err == nil {
				continue // the move would replace a file
			}
			_ = files.Rename(from, to) // many of the drawn moves are not possible
			if root.Size() != before {
				t.Fatalf("moving %s to %s made %d bytes of %d", from, to, root.Size(), before)
			}
			if root.Ensure("a") != files.mounts[1].Node {
				return // the mounted directory has moved
			}
		}
	})
}

func TestZerosFillTheDiskAndNoMemory(t *testing.T) {
	root := NewDir(0o755)
	files := New(Mount{Node: root})
	files.Free = func() int64 { return 1<<40 - root.Size() }
	file, err := files.Create("big", false)
	if err != nil {
		t.Fatal(err)
	}
	if err := file.Resize(2 << 40); !errors.Is(err, syscall.ENOSPC) || root.Size() != 1<<40 {
		t.Errorf("got %v and %d bytes, want a full disk", err, root.Size())
	}
	if err := files.WriteFile("more", "x"); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("writing to a full disk: %v", err)
	}
}

func TestOnlyWhatMayBeInTheImageIsAGuess(t *testing.T) {
	root := Mount{Node: NewDir(0o755), Partial: func() string { return "the image" }}
	files := New(root, Mount{Path: "/known", Node: NewDir(0o755)})
	for name, want := range map[string]string{
		"/absent":          "the image",
		"/known/absent":    "",
		"/known/../absent": "the image",
		"/known":           "",
	} {
		got := ""
		files.OnGuess = func(what string) { got = what }
		_, _ = files.Stat(name)
		if got != want {
			t.Errorf("%s: the guess is %q, want %q", name, got, want)
		}
	}
}

func TestWritableFollowsTheMountAndTheUser(t *testing.T) {
	root := NewDir(0o755)
	files := New(Mount{Node: root},
		Mount{Path: "/config", Node: NewDir(0o777), ReadOnly: true},
		Mount{Path: "/data", Node: NewDir(0o777)})
	root.Ensure("/etc")
	files.Unprivileged = true
	for name, want := range map[string]error{
		"/data":   nil,
		"/config": syscall.EROFS,
		"/etc":    syscall.EACCES,
		"/none":   syscall.ENOENT,
	} {
		if err := files.Writable(name); !errors.Is(err, want) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}
