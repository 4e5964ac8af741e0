// Package drill breaks a lab or a practice cluster with faults of the catalogue, and scores whoever mends it.
package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/lab"
)

// agent marks a drill's own requests in the audit log.
const agent = "kubedry-drill"

// Runner runs drills, one at a time.
type Runner struct {
	Home string
	// Context is the real cluster that was named, if one was.
	Context string
	// Connect returns the way to the cluster of a context.
	Connect func(context string) (*rest.Config, error)
	// Announce is told what is being done.
	Announce func(phase string)
}

// session is one command's hold on a drill.
type session struct {
	state
	coach   Runner
	client  kubernetes.Interface
	cluster *fault.Client
	lab     lab.Lab
	// foreign is set for a drill that was started from another machine, of which this one keeps nothing.
	foreign bool
}

func (s *session) connect() (err error) {
	var config *rest.Config
	if s.Lab != "" {
		config, err = clientcmd.BuildConfigFromFlags("", s.lab.Kubeconfig())
	} else {
		config, err = s.coach.Connect(s.Context)
	}
	if err != nil {
		return err
	}
	config.UserAgent, config.QPS, config.WarningHandler, config.Timeout = agent, -1, rest.NoWarnings{}, time.Minute
	if s.client, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	api := apiReach{config, s.client}
	var reach fault.Environment = realReach{api, s.Image}
	if s.Lab != "" {
		reach = labReach{api, s.lab}
	}
	if s.cluster, err = fault.NewClient(config, reach); err == nil {
		s.cluster.Application, s.cluster.Image = ownLabels, s.Image
	}
	return err
}

// errNone says that no drill is running.
var errNone = errors.New("no drill is running")

// resume returns the drill that is running. One whose lab has ended, or that has been ended from elsewhere, is forgotten.
func (c Runner) resume(ctx context.Context) (*session, error) {
	own, err := read[state](c.file(stateFile))
	if err != nil && c.Context == "" {
		return nil, err
	}
	s := &session{state: own, coach: c}
	switch {
	case c.Context != "":
		s.state = state{Context: c.Context}
	case own.ID == "":
		return nil, fmt.Errorf("%w; start one with: kubedry drill start --random", errNone)
	case own.Lab != "":
		if s.lab, err = lab.Named(c.Home, own.Lab); err != nil {
			return nil, err
		}
		if status := s.lab.Status(ctx); status.State == lab.Running && status.Problem != "" {
			return nil, errors.New(status.Problem)
		} else if status.PID != own.PID {
			return nil, cmp.Or(s.forget(ctx), fmt.Errorf("%w: the last one has ended with its lab %q", errNone, own.Lab))
		}
		return s, s.connect()
	}
	if err := s.connect(); err != nil {
		return nil, err
	}
	kept, err := s.fetch(ctx)
	switch {
	case err != nil:
		return nil, err
	case kept.ID == "" && own.Context != s.Context:
		return nil, fmt.Errorf("%w on context %s", errNone, s.Context)
	case kept.ID == "", c.Context == "" && kept.ID != own.ID:
		return nil, cmp.Or(os.Remove(c.file(stateFile)), fmt.Errorf("%w: the last one is no longer on the cluster of context %s", errNone, s.Context))
	}
	kept.Context, s.foreign = s.Context, kept.ID != own.ID
	s.state = kept
	return s, s.connect()
}

// with runs a command on the drill that is running.
func (c Runner) with(ctx context.Context, command func(*session) (View, error)) (View, error) {
	lock, err := c.lock()
	if err != nil {
		return View{}, err
	}
	defer lock.Close() //nolint:errcheck // nothing was written to it
	s, err := c.resume(ctx)
	if err != nil {
		return View{}, err
	}
	return command(s)
}

// playing is with, for a drill whose start was finished.
func (c Runner) playing(ctx context.Context, command func(*session) (View, error)) (View, error) {
	return c.with(ctx, func(s *session) (View, error) {
		if s.Started.IsZero() {
			return View{}, errors.New("the drill's start was cut short. Take back what it did with: kubedry drill restore")
		}
		return command(s)
	})
}
