// Package host is a simulated node below its kubelet: its files, sysctls,
// systemd services and journal, and the shell that an operator gets on it.
package host

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/kubedry/kubedry/internal/network"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/busybox"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

// bootTime is how long a reboot takes. It is just longer than the node controller's grace period, so that a node
// which reboots is seen to be NotReady.
const bootTime = time.Minute

// Options describes a machine.
type Options struct {
	Name   string
	IPs    []string
	Fabric *network.Fabric
	// Resources returns what the machine has, and what its pods use.
	Resources func() busybox.Resources
	// Containers returns the containers that the machine's runtime has.
	Containers func() []Container
}

// Machine is a node's operating system. Its methods may be called from any goroutine.
type Machine struct {
	Options
	// Root is the disk, and Sysctls is /proc/sys.
	Root, Sysctls *vfs.Node
	Stack         *network.Stack
	System        *shell.System
	Journal       *Log

	// twinCtx ends when the twin does.
	twinCtx context.Context
	boot    atomic.Pointer[Boot]
	off     atomic.Bool
	units   []*unit
}

// Boot is the time from a machine's start until it next goes down. Context ends then.
type Boot struct {
	Context context.Context
	ID      string
	Since   time.Time
	end     context.CancelFunc
}

// New returns a machine that is up, and has no services yet. Its processes end when ctx does.
func New(ctx context.Context, o Options) *Machine {
	m := &Machine{Options: o, twinCtx: ctx, Root: vfs.NewDir(0o755), Sysctls: NewSysctlTree(), Journal: &Log{}}
	m.Stack = o.Fabric.AddNode(o.Name, o.IPs, func() bool {
		setting, _ := m.System.Files.ReadFile(busybox.SysctlRoot + "/net/ipv4/ip_forward")
		return strings.TrimSpace(setting) != "0"
	})
	files := vfs.New(vfs.Mount{Node: m.Root}, vfs.Mount{Path: busybox.SysctlRoot, Node: m.Sysctls})
	files.Free = m.FreeDisk
	programs := &busybox.Toolbox{Stack: m.Stack, Resources: m.Usage, ExtraPrograms: map[string]busybox.Program{
		"systemctl":  {Options: "now no-pager l|full type= failed", Run: m.systemctl},
		"journalctl": {Options: journalctlOptions, Run: m.journalctl},
		"crictl":     {Options: "a|all q|quiet f|follow name= tail=", Run: m.crictl},
		"reboot":     {Options: "f", Run: m.rebootSoon},
		"uptime":     {Run: m.uptime},
	}}
	m.System = &shell.System{Files: files, Hostname: o.Name, Lookup: programs.Lookup}
	programs.Host = m.System
	programs.HostRoot = "/"
	PopulateRoot(m.Root, o.Name)
	for name, content := range map[string]string{
		"/etc/hosts":             "127.0.0.1\tlocalhost\n" + o.IPs[0] + "\t" + o.Name + "\n",
		"/etc/resolv.conf":       network.ResolvConf{Servers: []string{network.UpstreamDNS.String()}}.String(),
		"/etc/sysctl.conf":       "",
		"/etc/sysctl.d/k8s.conf": "net.ipv4.ip_forward = 1\nnet.bridge.bridge-nf-call-iptables = 1\n",
	} {
		m.Root.Put(name, vfs.NewFile(content, 0o644))
	}
	m.addLogFile("/var/log/syslog", "")
	m.powerOn(nil)
	return m
}

// DefaultEnv returns the environment variables that every process starts with.
func DefaultEnv(hostname string) []string {
	return []string{
		"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		"HOME=/root",
		"HOSTNAME=" + hostname,
	}
}

// powerOn begins the boot that follows last. It returns false if another goroutine has already begun it.
func (m *Machine) powerOn(last *Boot) bool {
	boot := &Boot{ID: string(uuid.NewUUID()), Since: time.Now()}
	boot.Context, boot.end = context.WithCancel(m.twinCtx)
	return m.boot.CompareAndSwap(last, boot)
}

// Boot returns the present boot, which has ended if the machine is down.
func (m *Machine) Boot() *Boot { return m.boot.Load() }

// systemDiskShare is the part of its disk that a machine needs for itself.
const systemDiskShare = 0.1

// Usage returns what the machine has, and what it uses together with its pods.
func (m *Machine) Usage() busybox.Resources {
	r := m.Resources()
	_, memory := m.System.Usage()
	r.MemoryUsed += memory
	r.DiskUsed = min(r.Disk, r.DiskUsed+m.Root.Size()+int64(systemDiskShare*float64(r.Disk)))
	return r
}

// FreeDisk returns how many bytes are free on the disk.
func (m *Machine) FreeDisk() int64 {
	r := m.Usage()
	return r.Disk - r.DiskUsed
}

// Logf adds a line to the journal.
func (m *Machine) Logf(unit, format string, args ...any) {
	fmt.Fprintf(m.Journal, "%s: %s\n", unit, strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", " "))
}

// rebootSoon is the program reboot. It delays the reboot a little, so that the command can end first.
func (m *Machine) rebootSoon(*busybox.Call) error {
	boot := m.Boot()
	time.AfterFunc(50*time.Millisecond, func() {
		if boot.Context.Err() == nil {
			m.Reboot()
		}
	})
	return nil
}

func (m *Machine) halt() {
	m.Stack.SetDown(true)
	m.Boot().end()
}

// Power switches the machine off, which ends every process at once, or on, which takes as long as a reboot.
// It does not wait for the machine to be up.
func (m *Machine) Power(on bool) {
	wasOff := m.off.Swap(!on)
	switch {
	case !on:
		m.halt()
	case wasOff:
		go m.startUp()
	}
}

// IsOff reports whether the machine is switched off.
func (m *Machine) IsOff() bool { return m.off.Load() }

// Reboot ends every process, and returns when the machine is up again. Files outside /tmp survive it.
// Sysctls go back to their defaults, and then to what /etc/sysctl.d and /etc/sysctl.conf say.
func (m *Machine) Reboot() {
	m.Logf("systemd", "System is rebooting.")
	m.halt()
	m.startUp()
}

// startUp waits for bootTime and then starts the enabled services, unless the machine has been switched off meanwhile.
func (m *Machine) startUp() {
	last := m.Boot()
	time.Sleep(bootTime)
	if m.IsOff() {
		return
	}
	if !m.powerOn(last) {
		return
	}
	m.Root.Ensure("/tmp").Replace(vfs.NewDir(0o777))
	resetSysctls(m.Sysctls)
	loadSysctls := m.System.Start(m.Boot().Context, shell.Job{Args: []string{"sysctl", "--system"}})
	_, _ = loadSysctls.Wait() // a bad line does not stop the boot
	m.Stack.SetDown(false)
	m.Logf("systemd", "Startup finished.")
	for _, u := range m.units {
		if u.enabled.Load() {
			_ = u.start() // the journal has any error
		}
	}
}

func (m *Machine) uptime(c *busybox.Call) error {
	c.Printf(" %s up %s\n", c.Now().Format(time.TimeOnly), duration.HumanDuration(time.Since(m.Boot().Since)))
	return nil
}
