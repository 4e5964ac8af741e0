package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/busybox"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
)

// restartDelay is how long systemd waits before it tries a service again that could not start.
const restartDelay = 10 * time.Second

// SystemdService is a program that systemd keeps running.
type SystemdService struct {
	Name, Description string
	// Start returns once the service is running, which it does until ctx ends.
	Start func(ctx context.Context) error
}

// unit is an installed service with its state.
type unit struct {
	SystemdService
	machine *Machine
	enabled atomic.Bool
	current atomic.Pointer[activation]
}

// activation lasts from the start of a unit to its next stop, and covers any retries.
type activation struct {
	ctx  context.Context
	stop context.CancelFunc
	// since is nil while the service fails to start.
	since atomic.Pointer[time.Time]
}

// Install adds a service, enables it and starts it. All must be installed before the machine is used.
func (m *Machine) Install(s SystemdService) error {
	u := &unit{SystemdService: s, machine: m}
	u.enabled.Store(true)
	m.units = append(m.units, u)
	m.addLogFile("/var/log/"+s.Name+".log", s.Name)
	return u.start()
}

// start activates the unit, unless it is active already, and returns the error of the first try.
// After a try that fails it keeps trying in the background.
func (u *unit) start() error {
	previous := u.current.Load()
	if previous != nil && previous.ctx.Err() == nil {
		return nil
	}
	a := &activation{}
	a.ctx, a.stop = context.WithCancel(u.machine.Boot().Context)
	if !u.current.CompareAndSwap(previous, a) { // another goroutine has just started it
		a.stop()
		return nil
	}
	return u.try(a)
}

func (u *unit) try(a *activation) error {
	if a.ctx.Err() != nil {
		return nil
	}
	u.logf("Started %s.service - %s.", u.Name, u.Description)
	err := u.Start(a.ctx)
	if err == nil {
		a.since.Store(new(time.Now()))
		return nil
	}
	u.machine.Logf(u.Name, `"command failed" err=%q`, err)
	u.logf("%s.service: Main process exited, code=exited, status=1/FAILURE", u.Name)
	time.AfterFunc(restartDelay, func() { _ = u.try(a) }) // the journal has the error
	return err
}

func (u *unit) stop() {
	if a := u.current.Load(); a.ctx.Err() == nil {
		a.stop()
		u.logf("Stopped %s.service - %s.", u.Name, u.Description)
	}
}

func (u *unit) logf(format string, args ...any) { u.machine.Logf("systemd", format, args...) }

// state returns the unit's state and its detail, as systemctl status words them.
func (u *unit) state() (active, detail string) {
	a := u.current.Load()
	since := a.since.Load()
	switch {
	case a.ctx.Err() != nil:
		return "inactive", "(dead)"
	case since == nil:
		return "activating", "(auto-restart) (Result: exit-code)"
	}
	age := duration.HumanDuration(time.Since(*since))
	return "active", fmt.Sprintf("(running) since %s; %s ago", since.Format("Mon 2006-01-02 15:04:05 MST"), age)
}

func (u *unit) enablement() string {
	if u.enabled.Load() {
		return "enabled"
	}
	return "disabled"
}

// The statuses of systemctl for a unit that is not running, and for one that does not exist.
const (
	notRunning = shell.ExitStatus(3)
	noSuchUnit = shell.ExitStatus(5)
)

// systemctl is the program of that name. It acts on every unit that is named, and returns the first failure.
func (m *Machine) systemctl(c *busybox.Call) (err error) {
	verb := "list-units"
	var names []string
	if len(c.Operands) > 0 {
		verb, names = c.Operands[0], c.Operands[1:]
	}
	switch verb {
	case "daemon-reload":
		return nil
	case "reboot":
		return m.rebootSoon(c)
	case "list-units":
		rows := [][]string{{"UNIT", "ACTIVE", "DESCRIPTION"}}
		for _, u := range m.units {
			active, _ := u.state()
			if !c.Has("failed") || active == "activating" {
				rows = append(rows, []string{u.Name + ".service", active, u.Description})
			}
		}
		return c.Table(rows...)
	}
	if len(names) == 0 {
		return errors.New("too few arguments")
	}
	for _, name := range names {
		name = strings.TrimSuffix(name, ".service")
		i := slices.IndexFunc(m.units, func(u *unit) bool { return u.Name == name })
		if i < 0 {
			fmt.Fprintf(c.Stderr, "Failed to %s %[2]s.service: Unit %[2]s.service not found.\n", verb, name)
			return noSuchUnit
		}
		unitErr := m.units[i].control(c, verb)
		if err == nil {
			err = unitErr
		}
	}
	return err
}

// control carries out one subcommand of systemctl on the unit.
func (u *unit) control(c *busybox.Call, verb string) error {
	active, detail := u.state()
	switch verb {
	case "enable", "disable":
		u.enabled.Store(verb == "enable")
		if c.Has("now") {
			return u.control(c, map[string]string{"enable": "start", "disable": "stop"}[verb])
		}
		return nil
	case "start", "stop", "restart":
		if verb != "start" || active == "activating" {
			u.stop()
		}
		err := c.Sleep(10 * time.Millisecond) // the old process must be gone before the new one starts
		if err == nil && verb != "stop" {
			_ = u.start() // as for any unit of Type=simple, systemctl succeeds even if the service then fails
		}
		return nil
	case "is-enabled":
		c.Println(u.enablement())
		if !u.enabled.Load() {
			return shell.ExitStatus(1)
		}
		return nil
	case "is-active":
		c.Println(active)
	case "status":
		c.Printf("%s.service - %s\n"+
			"     Loaded: loaded (/usr/lib/systemd/system/%s.service; %s)\n"+
			"     Active: %s %s\n\n",
			u.Name, u.Description, u.Name, u.enablement(), active, detail)
		recent := ReadOptions{Tail: 10, Filter: func(line Line) bool { return isAboutUnit(line, u.Name) }}
		_ = u.machine.Journal.Read(c.Context(), recent, u.machine.journalPrinter(c))
	default:
		return c.UnsupportedUsage()
	}
	if active != "active" {
		return notRunning
	}
	return nil
}
