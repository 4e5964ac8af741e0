package lab

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/wake"
)

// KeeperArgument is the only argument of a process that is to keep a lab.
const KeeperArgument = "__lab"

const pollPeriod = 20 * time.Millisecond

// Spec describes a lab to start.
type Spec struct {
	twin.Config
	// Port is the API's, or 0 for any that is free.
	Port int
	// Online is set if registries may be asked about images.
	Online bool
}

// order is what a keeper is told.
type order struct {
	Lab  Lab
	Spec Spec
}

// news is what a keeper tells. All but Progress is its last word.
type news struct {
	Progress *twin.Progress
	Open     bool
	Kept     bool
	Error    string
}

// Up starts the lab and returns when it can be used. If it was there already, or another Up got
// there first, started is false. If Up fails or ctx ends, nothing is left of the attempt.
func (l Lab) Up(ctx context.Context, spec Spec, onProgress func(twin.Progress)) (started bool, err error) {
	for {
		switch l.State() {
		case Running:
			return false, nil
		case Absent, Lost:
			if err := l.startKeeper(ctx, spec, onProgress); !errors.Is(err, errKept) {
				return err == nil, err
			}
		}
		if err := wake.After(ctx, pollPeriod); err != nil {
			return false, err
		}
	}
}

func (l Lab) startKeeper(ctx context.Context, spec Spec, onProgress func(twin.Progress)) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	temporary, err := filepath.Abs(os.TempDir())
	if err != nil {
		return err
	}
	keeper := exec.Command(self, KeeperArgument)
	// It outlives this process, its terminal and its directory.
	keeper.Args[0], keeper.Dir, keeper.SysProcAttr = os.Args[0], "/", &syscall.SysProcAttr{Setsid: true}
	keeper.Env = append(os.Environ(), "TMPDIR="+temporary)
	input, badInput := keeper.StdinPipe()
	output, badOutput := keeper.StdoutPipe()
	if err := cmp.Or(badInput, badOutput, keeper.Start()); err != nil {
		return fmt.Errorf("starting the lab: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = input.Close() })()
	_ = json.NewEncoder(input).Encode(order{l, spec}) // if this fails the keeper has died, and reading its news says so
	var last news
	for decoder := json.NewDecoder(output); decoder.Decode(&last) == nil && last.Progress != nil; last = (news{}) {
		onProgress(*last.Progress)
	}
	if last.Open {
		return nil
	}
	switch ended := keeper.Wait(); {
	case ctx.Err() != nil:
		return ctx.Err()
	case last.Kept:
		return errKept
	case last.Error == "":
		return fmt.Errorf("the lab's process ended as it started (%w)", ended)
	}
	return errors.New(last.Error)
}

// patience is how long a keeper gets to end by itself.
const patience = 10 * time.Second

// Down ends the lab, whatever its state, and removes all that it has left.
func (l Lab) Down(ctx context.Context) error {
	for began := time.Now(); ; {
		lock, err := l.lock()
		if err == nil {
			return errors.Join(l.remove(), lock.Close())
		} else if !errors.Is(err, errKept) {
			return err
		}
		signal := syscall.SIGTERM
		if time.Since(began) > patience {
			signal = syscall.SIGKILL
		}
		if pid, kept := l.keeper(); kept && pid <= 0 {
			return fmt.Errorf("lab %q runs in another container or on another machine; take it down there", l.Name)
		} else if kept {
			if err := syscall.Kill(pid, signal); err != nil && !errors.Is(err, syscall.ESRCH) {
				return fmt.Errorf("stopping process %d: %w", pid, err)
			}
		}
		if err := wake.After(ctx, pollPeriod); err != nil {
			return err
		}
	}
}
