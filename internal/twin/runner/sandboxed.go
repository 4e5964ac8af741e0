package runner

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/kubedry/kubedry/internal/textfmt"
	"github.com/kubedry/kubedry/internal/twin/imagecache"
	"github.com/kubedry/kubedry/internal/twin/sandbox"
)

// defaultPath is the PATH that containerd gives a container whose image sets none.
const defaultPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// sandboxed is the place of a program from an image.
type sandboxed struct {
	program *program
	pod     *sandbox.Pod
	network *podNetwork
	images  []*imagecache.Image
	// done is closed when the last container has ended.
	done chan struct{}

	mu sync.Mutex
	// process is that of the container whose turn it is. It is nil before the first has started.
	process *sandbox.Process
}

// startInSandbox gets a program's images, and starts its containers one after another in the background.
func (r *Runner) startInSandbox(p *program) (_ place, err error) {
	if err := r.checkSandbox(); err != nil {
		return nil, err
	}
	s := &sandboxed{program: p, done: make(chan struct{})}
	defer func() {
		if err != nil {
			s.release()
		}
	}()
	var containers []sandbox.Container
	for _, c := range append(slices.Clone(p.spec.Init), p.spec.Main) {
		image, err := r.image(c.Image)
		if err != nil {
			return nil, err
		}
		s.images, p.isStale = append(s.images, image), image.Stale
		container, err := p.containerOf(c, image)
		if err != nil {
			return nil, err
		}
		containers = append(containers, container)
	}
	s.pod, err = sandbox.NewPod(r.ctx, p.podConfig())
	if err != nil {
		return nil, err
	}
	s.network, err = newPodNetwork(r, p, s.pod)
	if err != nil {
		return nil, err
	}
	s.network.set(r.currentNetwork())
	p.markStarted()
	go s.run(containers)
	return s, nil
}

func (r *Runner) image(reference string) (*imagecache.Image, error) {
	cache, err := r.images()
	if err != nil {
		return nil, err
	}
	return cache.Get(r.ctx, reference)
}

func (p *program) podConfig() sandbox.PodConfig {
	config := sandbox.PodConfig{Hostname: p.spec.Hostname, IPs: p.spec.IPs, Dir: p.dir}
	for i, volume := range p.spec.Volumes {
		if !volume.Projected {
			config.EmptyDirs = append(config.EmptyDirs, volumeName(i))
		}
	}
	return config
}

// containerOf joins what a pod's spec says of a container with what its image says, as a container runtime does.
func (p *program) containerOf(c Container, image *imagecache.Image) (sandbox.Container, error) {
	container := sandbox.Container{
		Root:         image.Root,
		Command:      commandOf(c, image),
		Env:          joinEnv([]string{defaultPath, "HOME=/", "HOSTNAME=" + p.spec.Hostname}, image.Env, c.Env),
		WorkingDir:   cmp.Or(c.WorkingDir, image.WorkingDir, "/"),
		ReadOnlyRoot: c.ReadOnlyRoot,
		Output:       p,
		Mounts: []sandbox.Mount{
			{Path: "/etc/hosts", Source: p.hostsFile()}, {Path: "/etc/resolv.conf", Source: p.resolvConfFile()},
		},
	}
	if len(container.Command) == 0 {
		return container, fmt.Errorf("neither the pod nor the image %s has a command", c.Image)
	}
	var err error
	container.UID, container.GID, err = userOf(c, image)
	if err != nil {
		return container, err
	}
	for _, m := range c.Mounts {
		mount := sandbox.Mount{Path: m.Path, ReadOnly: m.ReadOnly}
		if !p.spec.Volumes[m.Volume].Projected {
			mount.EmptyDir, mount.SubPath = volumeName(m.Volume), m.SubPath
		} else if mount.Source, err = p.sourceOf(m); err != nil {
			return container, err
		}
		container.Mounts = append(container.Mounts, mount)
	}
	return container, nil
}

// commandOf follows kubernetes.io/docs/tasks/inject-data-application/define-command-argument-container.
func commandOf(c Container, image *imagecache.Image) []string {
	switch {
	case len(c.Command) > 0:
		return slices.Concat(c.Command, c.Args)
	case len(c.Args) > 0:
		return slices.Concat(image.Entrypoint, c.Args)
	}
	return slices.Concat(image.Entrypoint, image.Cmd)
}

func userOf(c Container, image *imagecache.Image) (uid, gid int, err error) {
	if c.UID != nil {
		uid = int(*c.UID)
	} else if uid, gid, err = image.UserIDs(); err != nil {
		return 0, 0, err
	}
	if c.GID != nil {
		gid = int(*c.GID)
	}
	return uid, gid, nil
}

// run ends the program when its last container has ended, or an earlier one has failed.
func (s *sandboxed) run(containers []sandbox.Container) {
	defer close(s.done)
	for i, container := range containers {
		exit := s.runToEnd(container)
		exit.InInit = i < len(containers)-1
		if !exit.InInit || exit.Code != 0 {
			s.program.end(exit)
			return
		}
	}
}

func (s *sandboxed) runToEnd(container sandbox.Container) Exit {
	process, err := s.pod.Start(container)
	if err != nil {
		return Exit{Code: exitStartError, StartError: err.Error()}
	}
	s.mu.Lock()
	s.process = process
	s.mu.Unlock()
	exit := process.Wait()
	return Exit{Code: exit.Code, OverLimit: exit.OverLimit, StartError: exit.StartError}
}

// exitStartError is the exit code that containerd gives a container which it could not start.
const exitStartError = 128

func (s *sandboxed) current() *sandbox.Process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.process
}

func (s *sandboxed) dial(ctx context.Context, port uint16) (net.Conn, error) {
	return s.pod.Dial(ctx, port)
}

func (s *sandboxed) setNetwork(network Network) { s.network.set(network) }

func (s *sandboxed) takeUnanswered() []string {
	return textfmt.Each(s.pod.TakeUnanswered(), netip.AddrPort.String)
}

func (s *sandboxed) cpuUse() cpuUse {
	process := s.current()
	if process == nil {
		return cpuUse{running: true}
	}
	activity := process.Activity()
	return cpuUse{time: activity.CPU, running: activity.Running}
}

func (s *sandboxed) terminate() {
	if process := s.current(); process != nil {
		process.Terminate()
	}
}

func (s *sandboxed) close() {
	s.release()
	<-s.done
}

// release frees as much as startInSandbox has made.
func (s *sandboxed) release() {
	if s.network != nil {
		s.network.close()
	}
	if s.pod != nil {
		s.pod.Close()
	}
	for _, image := range s.images {
		image.Release()
	}
}
