package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
)

var errPodGone = errors.New("the pod's sandbox has ended")

// Pod is the network and the emptyDirs that some containers share. It is safe for concurrent use.
type Pod struct {
	helper *exec.Cmd
	// dir is where the helper mounts its files. On the host it stays empty.
	dir        string
	ips        []netip.Addr
	unanswered *unansweredLog
	closeOnce  sync.Once

	// mu is held for a whole call to the helper, and guards sockets.
	mu      sync.Mutex
	channel channel
	// sockets are closed with the pod.
	sockets []io.Closer
}

// NewPod makes a pod with no containers. ctx bounds only that: the pod lasts until Close, or until this process ends.
func NewPod(ctx context.Context, config PodConfig) (*Pod, error) {
	bwrap, err := findBwrap()
	if err != nil {
		return nil, err
	}
	if config.Dir, err = makeMountPoint(config.Dir); err != nil {
		return nil, err
	}
	config.EmptyDirBytes = cmp.Or(config.EmptyDirBytes, DefaultDiskBytes)
	p := &Pod{dir: config.Dir}
	if err := p.startHelper(); err != nil {
		_ = os.Remove(p.dir)
		return nil, err
	}

	stopWatching := context.AfterFunc(ctx, func() { _ = p.helper.Process.Kill() })
	answer, files, err := p.call(request{SetUp: &setUpRequest{Pod: config, Bwrap: bwrap}})
	if err == nil {
		p.ips = answer.IPs
		p.unanswered, err = newUnansweredLog(files[0])
	}
	if !stopWatching() {
		err = ctx.Err()
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func makeMountPoint(parent string) (string, error) {
	dir, err := os.MkdirTemp(parent, "sandbox-")
	if err != nil {
		return "", err
	}
	return filepath.Abs(dir)
}

func (p *Pod) startHelper() error {
	ours, theirs, err := socketPair()
	if err != nil {
		return err
	}
	defer closeFiles(theirs)
	if p.channel, err = newChannel(ours); err != nil {
		return err
	}
	p.helper = &exec.Cmd{
		Path:       "/proc/self/exe", // a lab can outlive the file that it was started from
		Args:       []string{os.Args[0], helperArgument},
		Env:        []string{"GOMAXPROCS=2"},
		Stderr:     os.Stderr, // it prints only if it crashes
		ExtraFiles: []*os.File{theirs},
		SysProcAttr: &syscall.SysProcAttr{
			Setsid:      true,
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: 0, HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: 0, HostID: os.Getegid(), Size: 1}},
		},
	}
	if err := p.helper.Start(); err != nil {
		_ = p.channel.Close()
		return namespaceError(cmp.Or(errors.Unwrap(err), err))
	}
	return nil
}

// call makes one request of the helper. The caller must close the files of both the request and the reply.
func (p *Pod) call(r request, files ...*os.File) (reply, []*os.File, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var answer reply
	if err := p.channel.send(r, files...); err != nil {
		return answer, nil, fmt.Errorf("%w: %w", errPodGone, err)
	}
	received, err := p.channel.receive(&answer)
	if err != nil {
		return answer, nil, fmt.Errorf("%w: %w", errPodGone, err)
	}
	if answer.Error != "" {
		return answer, nil, errors.New(answer.Error)
	}
	return answer, received, nil
}

// Close kills all of the pod's processes, closes its listeners, and returns when they are gone.
// It may be called more than once.
func (p *Pod) Close() {
	p.closeOnce.Do(func() {
		_ = p.helper.Process.Kill()
		_ = p.helper.Wait() // the kernel ends the first process of a PID namespace last
		_ = os.Remove(p.dir)
		if p.unanswered != nil {
			p.unanswered.close()
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		_ = p.channel.Close()
		for _, socket := range p.sockets {
			_ = socket.Close()
		}
	})
}
