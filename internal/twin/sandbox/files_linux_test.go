package sandbox

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func expectNames(t *testing.T, dir, want string) {
	t.Helper()
	got, err := probes["list"](dir, "")
	must(t, err)
	if got != want {
		t.Errorf("%s has %q, want %q", dir, got, want)
	}
}

func TestContainerSeesOnlyItsImage(t *testing.T) {
	pod, host := newPod(t), newDir(t, files{"secret": "the user's"})
	image := newImage(t, files{"etc/motd": "welcome", "out": "-> " + host, "up": "-> ../../../../../.." + host})
	expect(t, pod, Container{Root: image},
		step{"list /", "bin dev etc out proc tmp up"},
		step{"list /dev", "fd full null random shm stderr stdin stdout urandom zero"},
		step{"read /etc/motd", "welcome"},
		step{"read " + host + "/secret", "ENOENT"},
		step{"read /out/secret", "ENOENT"},
		step{"read /up/secret", "ENOENT"},
		step{"read /proc/1/root/.." + host + "/secret", "ENOENT"},
	)
}

func TestWritesStayInTheContainer(t *testing.T) {
	pod, image := newPod(t), newImage(t, files{"etc/motd": "welcome", "etc/old": ""})
	expect(t, pod, Container{Root: image, UID: 65532, GID: 65532, WorkingDir: "/home/new"},
		step{"write /tmp/a 1", ok},
		step{"write /dev/shm/a 1", ok},
		step{"write /dev/null 1", ok},
		step{"write here 1", ok},
		step{"read /home/new/here", "1"},
		step{"mkdir /var/lib/new", ok},
		step{"remove /etc/old", ok},
		step{"write /etc/motd changed", ok},
		step{"read /etc/motd", "changed"},
	)
	expect(t, pod, Container{Root: image, ReadOnlyRoot: true, Mounts: []Mount{{Path: "/work", EmptyDir: "work"}}},
		step{"read /etc/motd", "welcome"},
		step{"list /tmp", ""},
		step{"write /tmp/a 1", "EROFS"},
		step{"write /work/a 1", ok},
	)
	expectNames(t, image, "bin etc")
	expectNames(t, image+"/etc", "motd old")
}

func TestMounts(t *testing.T) {
	pod := newPod(t)
	image := newImage(t, files{"var/run": "-> /run", "etc/hosts": "old", "etc/resolv.conf": "-> ../missing/dns"})
	token, config := newDir(t, files{"token": "t"}), newDir(t, files{"file": "c"})
	expect(t, pod, Container{Root: image, Mounts: []Mount{
		{Path: "/config/inner/token", Source: token},
		{Path: "/config", Source: config},
		{Path: "/var/run/secrets", Source: token},
		{Path: "/run", EmptyDir: "work"},
		{Path: "/etc/hosts", Source: config + "/file"},
		{Path: "/etc/resolv.conf", Source: config + "/file"},
		{Path: "/dev/shm", EmptyDir: "cache", SubPath: "a/b"},
		{Path: "/cache", EmptyDir: "cache", ReadOnly: true},
	}},
		step{"read /config/file", "c"},
		step{"read /config/inner/token/token", "t"},
		step{"read /var/run/secrets/token", "t"},
		step{"read /etc/hosts", "c"},
		step{"read /etc/resolv.conf", "c"},
		step{"write /config/file x", "EROFS"},
		step{"write /config/new x", "EROFS"},
		step{"write /etc/hosts x", "EROFS"},
		step{"write /cache/new x", "EROFS"},
		step{"write /dev/shm/shared 1", ok},
		step{"read /cache/a/b/shared", "1"},
	)
	expect(t, pod, Container{Root: image, UID: 1000, Mounts: []Mount{{Path: "/later", EmptyDir: "cache"}}},
		step{"read /later/a/b/shared", "1"},
	)
}

func TestContainerSeesAnUpdatedDirectory(t *testing.T) {
	pod, config := newPod(t), newDir(t, files{"file": "old", "next": "new"})
	container := Container{Root: newImage(t, nil), Mounts: []Mount{{Path: "/config", Source: config}}}
	process, printed := start(t, pod, container, "read /config/file", "trap", "read /config/file")
	printed.await(t, 2)
	must(t, os.Rename(config+"/next", config+"/file"))
	process.Terminate()
	process.Wait()
	if got, want := printed.String(), "old\nok\nterminated\nnew\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSymlinksLeadNoMountToTheHost(t *testing.T) {
	pod, host := newPod(t), newDir(t, files{"secret": "the user's"})
	toHost := "-> " + host
	image := newImage(t, files{
		"absolute": toHost, "tmp": toHost, "dev": toHost, "proc": toHost,
		"relative": "-> ../../../../../../../.." + host,
		"bwrap":    "-> /oldroot" + host, // where bwrap has the host's files while it works
	})
	work := Mount{Path: "/work", EmptyDir: "work"}
	expect(t, pod, Container{Root: image, Mounts: []Mount{work}}, step{"symlink " + host + " /work/link", ok})

	expect(t, pod, Container{Root: image, WorkingDir: "/absolute/workdir", Mounts: []Mount{
		work,
		{Path: "/absolute/a", EmptyDir: "cache"},
		{Path: "/relative/b", EmptyDir: "cache"},
		{Path: "/bwrap/c", EmptyDir: "cache"},
		{Path: "/work/link/d", EmptyDir: "cache"},
		{Path: "/linked", EmptyDir: "work", SubPath: "link"},
		{Path: "/climbed", EmptyDir: "work", SubPath: "../../../../../../../.." + host},
	}},
		step{"list /absolute", "a b d workdir"},
		step{"list /linked", ""},
		step{"list /climbed", ""},
		step{"read /tmp/secret", "ENOENT"},
	)
	expectNames(t, host, "secret")
}

func TestStartErrors(t *testing.T) {
	pod := newPod(t)
	hostProgram := filepath.Join(newImage(t, nil), "bin", probeName)
	image := newImage(t, files{"etc/motd": "", "loop": "-> loop", "bin/linked": "-> " + hostProgram})
	probe := []string{probeName}
	mounting := func(m Mount) Container { return Container{Command: probe, Mounts: []Mount{m}} }
	for _, test := range []struct {
		container Container
		want      string
	}{
		{Container{}, "no command"},
		{Container{Command: []string{"--version"}}, "execvp --version: No such file"},
		{Container{Command: []string{"linked"}}, "execvp linked: No such file"},
		{Container{Command: []string{"/etc/motd"}}, "Permission denied"},
		{Container{Command: probe, Env: []string{"PATH=/usr/bin"}}, "execvp probe: No such file"},
		{Container{Command: probe, Env: []string{"A=b\x00--version"}}, `"A" has a NUL byte`},
		{Container{Command: probe, Env: []string{"A"}}, "NAME=VALUE"},
		{Container{Command: probe, WorkingDir: "/\x00--version"}, "NUL byte"},
		{Container{Command: probe, WorkingDir: "/etc/motd"}, "Not a directory"},
		{mounting(Mount{Path: "/loop/a", EmptyDir: "work"}), "mounting /loop/a: too many levels"},
		{mounting(Mount{Path: "/etc/motd", EmptyDir: "work"}), "nor a directory on a file"},
		{mounting(Mount{Path: "/etc/..", EmptyDir: "work"}), "the container's root"},
		{mounting(Mount{Path: "/a", EmptyDir: "other"}), `no emptyDir "other"`},
	} {
		test.container.Root = image
		process, _ := start(t, pod, test.container)
		if exit := process.Wait(); exit.Code != 128 || !strings.Contains(exit.StartError, test.want) {
			t.Errorf("got %+v, want a start error with %q", exit, test.want)
		}
	}
}
