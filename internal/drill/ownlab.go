package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/lab"
	"github.com/kubedry/kubedry/internal/twin"
)

// LabName is the name of the lab that a drill starts for itself.
const LabName = "drill"

// setUpTime is about the cluster time that the start of a drill takes. The lab's clock starts that much early, so
// that it is on time afterwards. kubectl has its own clock, and then gets ages right.
const setUpTime = 4 * time.Minute

// openLab sets the session's lab: the running lab that the user has named, or else a new one.
func (s *session) openLab(ctx context.Context, options StartOptions) error {
	var err error
	s.lab, err = lab.Named(s.runner.Home, cmp.Or(options.Lab, LabName))
	if err != nil {
		return err
	}
	isOwn := options.Lab == ""
	if isOwn {
		if err := s.replaceOwnLab(ctx, options.Catalogue); err != nil {
			return err
		}
	}
	status := s.lab.Status(ctx)
	if status.Problem != "" {
		return errors.New(status.Problem)
	}
	s.Lab = s.lab.Name
	s.PID = status.PID
	s.AuditLog = status.AuditLog
	if !isOwn {
		return nil
	}
	return os.WriteFile(s.runner.file(labPIDFile), []byte(strconv.Itoa(s.PID)), 0o600)
}

// replaceOwnLab starts the drills' own lab, in place of an earlier drill's.
// It refuses to stop a lab of that name that the user has started.
func (s *session) replaceOwnLab(ctx context.Context, catalogue fault.Catalogue) error {
	s.runner.OnProgress("starting a lab")
	ownPID, _ := os.ReadFile(s.runner.file(labPIDFile)) // without the file, no lab is a drill's
	status := s.lab.Status(ctx)
	if status.State == lab.Running && status.Problem == "" && strconv.Itoa(status.PID) != string(ownPID) {
		return fmt.Errorf("there is a lab %[1]q that no drill started. "+
			"Use it with --lab %[1]s, or first: kubedry lab down %[1]s", LabName)
	}
	builtIn, err := source.Open(ctx, source.LabName)
	if err != nil {
		return err
	}
	if err := s.lab.Down(ctx); err != nil {
		return err
	}
	spec := lab.Spec{Config: twin.Config{Source: builtIn, Start: time.Now().Add(-setUpTime)}}
	for _, f := range catalogue {
		spec.Assumptions = f.AddAssumptions(spec.Assumptions)
	}
	_, err = s.lab.Up(ctx, spec, func(twin.Progress) {})
	return err
}
