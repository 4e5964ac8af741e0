package lab

import (
	"cmp"
	"fmt"
	"os"
)

// State is where a lab is in its life.
type State string

// The states of a lab.
const (
	Absent   State = "absent"
	Starting State = "starting"
	Running  State = "running"
	// Lost is the state of a lab that has ended without being taken down.
	Lost State = "lost"
)

// State returns the lab's state. It asks the kernel whether the daemon lives, so no file that a crash has left behind
// can make a lab seem to run.
func (l Lab) State() State {
	_, daemonLives := l.lockHolder()
	opened := exists(l.file(addressFile))
	switch {
	case exists(l.file(failureFile)):
		return Lost
	case daemonLives && opened:
		return Running
	case daemonLives:
		return Starting
	case opened:
		return Lost
	default:
		return Absent
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Check returns an error that says why the lab cannot be used, or nil if it is running.
func (l Lab) Check() error {
	switch l.State() {
	case Absent:
		return fmt.Errorf("there is no lab %[1]q; start it with: kubedry lab up %[1]s", l.Name)
	case Starting:
		return fmt.Errorf("lab %q is still starting", l.Name)
	case Lost:
		failure, _ := os.ReadFile(l.file(failureFile)) // a daemon that was killed leaves none
		cause := cmp.Or(string(failure), "its process was killed, or the machine was restarted.")
		return fmt.Errorf("lab %[1]q is not running: %[2]s\n"+
			"It lived in memory, so its cluster is gone. Start a new one with: kubedry lab up %[1]s", l.Name, cause)
	}
	return nil
}
