package drill

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/lab"
)

const (
	// userAgent marks a drill's own requests in the audit log of a real cluster.
	userAgent = "kubedry-drill"
	// fieldManager is a common one, so that an object's managedFields do not point to the fault.
	fieldManager = "kubectl"
)

// Runner runs drills, one at a time.
type Runner struct {
	// Home is kubedry's state directory.
	Home string
	// Context is the kubeconfig context of a real cluster, if the user has named one.
	Context string
	// Connect returns the client configuration for a kubeconfig context.
	Connect func(context string) (*rest.Config, error)
	// OnProgress is told each step as it begins.
	OnProgress func(step string)
}

// session is the running drill, as one command works on it.
type session struct {
	storedDrill
	runner Runner
	config *rest.Config
	client kubernetes.Interface
	faults *fault.Client
	lab    lab.Lab
	// startedElsewhere is set for a drill that was started from another machine. This machine keeps no file of it.
	startedElsewhere bool
}

// connect sets the session's clients. It makes no request.
func (s *session) connect() error {
	config, err := s.restConfig()
	if err != nil {
		return err
	}
	config.UserAgent = userAgent
	config.QPS = -1 // no client-side rate limit
	config.WarningHandler = rest.NoWarnings{}
	config.Timeout = time.Minute
	s.config = config
	s.client, err = kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	executor := podExecutor{config: config, client: s.client}
	var environment fault.Environment = labEnvironment{podExecutor: executor, lab: s.lab}
	if s.onRealCluster() {
		environment = realEnvironment{podExecutor: executor, image: s.Image}
	}
	s.faults, err = fault.NewClient(config, environment)
	if err != nil {
		return err
	}
	s.faults.Application = applicationLabels
	s.faults.Namespace = Namespace
	s.faults.FieldManager = fieldManager
	s.faults.Image = s.Image
	return nil
}

func (s *session) restConfig() (*rest.Config, error) {
	if s.onRealCluster() {
		return s.runner.Connect(s.Context)
	}
	return s.lab.DrillConfig()
}

var errNoDrill = errors.New("no drill is running")

// resume returns the running drill, or an error that wraps errNoDrill.
// It forgets a drill whose lab has ended, and one that was ended from another machine. Those count as abandoned.
func (r Runner) resume(ctx context.Context) (*session, error) {
	local, err := readFile[storedDrill](r.file(drillFile))
	switch {
	case r.Context != "":
		// The cluster has the drill, so it can be restored even if the local file is damaged.
		return r.resumeOnCluster(ctx, r.Context, local)
	case err != nil:
		return nil, err
	case local.ID == "":
		return nil, fmt.Errorf("%w; start one with: kubedry drill start --random", errNoDrill)
	case local.Lab != "":
		return r.resumeInLab(ctx, local)
	default:
		return r.resumeOnCluster(ctx, local.Context, local)
	}
}

func (r Runner) resumeInLab(ctx context.Context, local storedDrill) (*session, error) {
	drillLab, err := lab.Named(r.Home, local.Lab)
	if err != nil {
		return nil, err
	}
	s := &session{storedDrill: local, runner: r, lab: drillLab}
	hasEnded, err := local.hasLabEnded(ctx, drillLab)
	if err != nil {
		return nil, err
	}
	if hasEnded {
		if err := r.abandon(local); err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("%w: the last one has ended with its lab %q, with no points", errNoDrill, local.Lab)
	}
	return s, s.connect()
}

// hasLabEnded reports whether the drill's lab is gone, or another has its name. It is an error if a lab runs under
// that name and cannot be asked.
func (d *storedDrill) hasLabEnded(ctx context.Context, drillLab lab.Lab) (bool, error) {
	status := drillLab.Status(ctx)
	if status.State == lab.Running && status.Problem != "" {
		return false, errors.New(status.Problem)
	}
	return status.PID != d.PID, nil
}

// resumeOnCluster returns the drill that a real cluster keeps. local is this machine's last drill, or zero.
func (r Runner) resumeOnCluster(ctx context.Context, kubeContext string, local storedDrill) (*session, error) {
	s := &session{storedDrill: storedDrill{Context: kubeContext}, runner: r}
	if err := s.connect(); err != nil {
		return nil, err
	}
	inCluster, err := s.readSecret(ctx)
	if err != nil {
		return nil, err
	}
	if inCluster.ID == "" && local.Context != kubeContext {
		return nil, fmt.Errorf("%w on context %s", errNoDrill, kubeContext)
	}
	isAnother := inCluster.ID != local.ID
	// Another machine's drill is taken over only if the user has named its cluster.
	if inCluster.ID == "" || isAnother && r.Context == "" {
		if err := r.abandon(local); err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("%w: the last one is no longer on the cluster of context %s", errNoDrill, kubeContext)
	}
	s.storedDrill = inCluster
	s.Context = kubeContext // the other machine may have had another name for it
	s.startedElsewhere = isAnother
	return s, s.connect() // again, since the drill's image is known only now
}

// withDrill runs a command on the running drill, and keeps other drill commands out meanwhile.
func (r Runner) withDrill(ctx context.Context, command func(*session) (View, error)) (View, error) {
	lock, err := r.lock()
	if err != nil {
		return View{}, err
	}
	defer lock.Close() //nolint:errcheck // nothing was written to it
	s, err := r.resume(ctx)
	if err != nil {
		return View{}, err
	}
	return command(s)
}

// withStartedDrill is like withDrill, but refuses a drill whose start did not finish.
func (r Runner) withStartedDrill(ctx context.Context, command func(*session) (View, error)) (View, error) {
	return r.withDrill(ctx, func(s *session) (View, error) {
		if s.Started.IsZero() {
			return View{}, errors.New("the drill's start was cut short. Undo what it did with: kubedry drill restore")
		}
		return command(s)
	})
}

// Status returns the running drill's symptoms, and the hints that were given.
func (r Runner) Status(ctx context.Context) (View, error) {
	return r.withStartedDrill(ctx, func(s *session) (View, error) { return s.runningView() })
}
