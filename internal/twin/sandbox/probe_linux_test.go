package sandbox

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// probeName is the name under which the test binary is a container's program.
const probeName = "probe"

// probeMain does each of its arguments, such as "read /etc/motd", and prints a line for each: its result or its error.
func probeMain() {
	for _, step := range os.Args[1:] {
		words := append(strings.Fields(step), "", "")
		result, err := probes[words[0]](words[1], words[2])
		var errno syscall.Errno
		switch {
		case errors.As(err, &errno):
			fmt.Println(unix.ErrnoName(errno))
		case err != nil:
			fmt.Println(err)
		default:
			fmt.Println(result)
		}
	}
}

const ok = "ok"

// held keeps memory in use.
var held []byte

//nolint:unparam // all probes have one signature
var probes = map[string]func(a, b string) (string, error){
	"say": func(word, _ string) (string, error) { return word, nil },
	"read": func(path, _ string) (string, error) {
		content, err := os.ReadFile(path)
		return strings.TrimSpace(string(content)), err
	},
	"write": func(path, text string) (string, error) { return ok, os.WriteFile(path, []byte(text), 0o644) },
	"fill": func(path, mebibytes string) (string, error) {
		return ok, os.WriteFile(path, make([]byte, number(mebibytes)<<20), 0o644)
	},
	"mkdir":   func(path, _ string) (string, error) { return ok, os.MkdirAll(path, 0o755) },
	"remove":  func(path, _ string) (string, error) { return ok, os.Remove(path) },
	"symlink": func(target, path string) (string, error) { return ok, os.Symlink(target, path) },
	"list": func(path, _ string) (string, error) {
		entries, err := os.ReadDir(path)
		var names []string
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		return strings.Join(names, " "), err
	},
	"readonly": func(path, _ string) (string, error) {
		var stat unix.Statfs_t
		err := unix.Statfs(path, &stat)
		return fmt.Sprint(stat.Flags&unix.ST_RDONLY != 0), err
	},
	"env": func(_, _ string) (string, error) { return strings.Join(os.Environ(), " "), nil },
	"identity": func(_, _ string) (string, error) {
		hostname, err := os.Hostname()
		session, _ := unix.Getsid(0)
		return fmt.Sprintf("%d:%d@%s pid %d session %d", os.Getuid(), os.Getgid(), hostname, os.Getpid(), session), err
	},
	"status": func(field, _ string) (string, error) {
		status, err := os.ReadFile("/proc/self/status")
		_, rest, _ := strings.Cut(string(status), "\n"+field+":")
		return strings.Fields(rest)[0], err
	},
	"inherited": func(_, _ string) (string, error) {
		var inherited []int
		for fd := range 1024 {
			if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
				inherited = append(inherited, fd)
			}
		}
		return fmt.Sprint(inherited), nil
	},
	"find": func(pid, _ string) (string, error) { return ok, unix.Kill(number(pid), 0) },
	// syscall makes a call whose other arguments are zero.
	"syscall": func(call, argument string) (string, error) {
		if _, _, errno := unix.Syscall6(uintptr(number(call)), uintptr(number(argument)), 0, 0, 0, 0, 0); errno != 0 {
			return "", errno
		}
		return ok, nil
	},
	"userns": func(_, _ string) (string, error) {
		child := exec.Command(os.Args[0])
		child.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER}
		return ok, child.Run()
	},

	// call sends a line, and returns the line that comes back.
	"call": func(network, address string) (string, error) {
		conn, err := net.DialTimeout(network, address, patience)
		if err != nil {
			return "", err
		}
		return exchange(conn)
	},
	"serve": func(address, answer string) (string, error) {
		listener, err := net.Listen("tcp", address)
		if err == nil {
			go serve(listener, answer)
		}
		return ok, err
	},

	"exit":  func(code, _ string) (string, error) { os.Exit(number(code)); return "", nil },
	"sleep": func(_, _ string) (string, error) { time.Sleep(time.Minute); return ok, nil },
	"spin": func(_, _ string) (string, error) {
		for start := time.Now(); time.Since(start) < time.Minute; {
			runtime.Gosched()
		}
		return ok, nil
	},
	"trap": func(_, _ string) (string, error) {
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, unix.SIGTERM)
		fmt.Println(ok)
		return (<-signals).String(), nil
	},
	"hold": func(mebibytes, _ string) (string, error) {
		held = make([]byte, number(mebibytes)<<20)
		for i := 0; i < len(held); i += os.Getpagesize() {
			held[i] = 1
		}
		return ok, nil
	},
	"threads": func(count, _ string) (string, error) {
		for range number(count) {
			go func() {
				runtime.LockOSThread()
				time.Sleep(time.Minute)
			}()
		}
		return ok, nil
	},
	// spawn starts a child in a session of its own, which does one step and then sleeps.
	"spawn": func(step, argument string) (string, error) {
		child := exec.Command(os.Args[0], step+" "+argument, "sleep")
		child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		return ok, child.Start()
	},

	// parent runs on the host, in kubedry's place. Its container has the directory in its command line.
	"parent": func(dir, image string) (string, error) {
		pod, err := NewPod(context.Background(), PodConfig{Dir: dir, IPs: []netip.Addr{podIPv4}})
		if err != nil {
			return "", err
		}
		command := []string{probeName, "spawn say " + dir, "sleep " + dir}
		process, err := pod.Start(Container{Root: image, Command: command, Output: os.Stdout})
		if err != nil {
			return "", err
		}
		defer pod.Close()
		return fmt.Sprint(process.Wait()), nil
	},
	"check": func(_, _ string) (string, error) {
		if err := Check(context.Background()); err != nil {
			return err.Error(), nil
		}
		return ok, nil
	},
}

func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func exchange(conn net.Conn) (string, error) {
	defer conn.Close() //nolint:errcheck // the answer has been read
	_ = conn.SetDeadline(time.Now().Add(patience))
	if _, err := io.WriteString(conn, "hello\n"); err != nil {
		return "", err
	}
	line, err := bufio.NewReader(conn).ReadString('\n')
	return strings.TrimSpace(line), err
}

// serve answers the first line of each connection, until the listener is closed.
func serve(listener net.Listener, answer string) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		_, _ = bufio.NewReader(conn).ReadString('\n')
		fmt.Fprintln(conn, answer)
		_ = conn.Close()
	}
}
