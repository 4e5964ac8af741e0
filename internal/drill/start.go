package drill

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilrand "k8s.io/apimachinery/pkg/util/rand"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// StartOptions describes the drill to start.
type StartOptions struct {
	// Faults has the faults that the user has named.
	Faults []fault.Fault
	// Stack is how many faults the drill has at least. Those beyond Faults come from Catalogue at random, each from
	// another area.
	Stack     int
	Catalogue fault.Catalogue
	// Rand makes every random choice, of faults and of their targets.
	Rand *rand.Rand

	// Lab is the name of a running lab to use. Without that or a real cluster, the drill starts a lab of its own.
	Lab string
	// Image and CNIDir are as in fault.Client.
	Image, CNIDir string
	// AuditLog is the audit log of a real API server, if this machine can read it.
	AuditLog string
	// Confirm is asked before anything is written to a real cluster. It returns an error unless the user agrees.
	Confirm func(question string) error
}

// Start installs the application, injects faults and waits for their symptoms.
// If it fails or is interrupted, it undoes what it has done.
func (r Runner) Start(ctx context.Context, options StartOptions) (View, error) {
	lock, err := r.lock()
	if err != nil {
		return View{}, err
	}
	defer lock.Close() //nolint:errcheck // nothing was written to it
	if err := r.checkCanStart(ctx, options); err != nil {
		return View{}, err
	}
	s := &session{runner: r, storedDrill: storedDrill{
		Format:   drillFormat,
		ID:       utilrand.String(8),
		Context:  r.Context,
		Image:    options.Image,
		AuditLog: options.AuditLog,
		Random:   len(options.Faults) == 0,
	}}
	if err := s.open(ctx, options); err != nil {
		return View{}, err
	}
	if err := s.setUp(ctx, options); err != nil {
		r.OnProgress("undoing the start")
		if _, cleanUpErr := s.cleanUp(context.WithoutCancel(ctx)); cleanUpErr != nil {
			const advice = "Undoing the start failed too, so run kubedry drill restore"
			return View{}, fmt.Errorf("%w\n%s: %w", err, advice, cleanUpErr)
		}
		return View{}, err
	}
	return s.runningView()
}

// checkCanStart refuses a fault that a real cluster could not undo, and a second drill from this machine.
func (r Runner) checkCanStart(ctx context.Context, options StartOptions) error {
	for _, f := range options.Faults {
		if r.Context != "" && f.NeedsMachines() {
			return fmt.Errorf("the fault %s cannot be undone through the API, so it is for a lab only", f.Name)
		}
	}
	local := r
	local.Context = "" // look for this machine's drill, wherever it is
	_, err := local.resume(ctx)
	if err == nil {
		return errors.New(
			"a drill is running already. End it with kubedry drill check, or give up with kubedry drill restore")
	}
	if errors.Is(err, errNoDrill) {
		return nil
	}
	return err
}

// open connects to the lab or the real cluster, and stores the drill for the first time.
func (s *session) open(ctx context.Context, options StartOptions) error {
	if !s.onRealCluster() {
		if err := s.openLab(ctx, options); err != nil {
			return err
		}
	}
	if err := s.connect(); err != nil {
		return err
	}
	s.Server = s.config.Host
	s.faults.CNIDir = options.CNIDir
	if s.onRealCluster() {
		if err := s.confirm(ctx, options); err != nil {
			return err
		}
		if err := s.createSecret(ctx); err != nil {
			return err
		}
	}
	return s.save(ctx)
}

// confirm asks the user before a real cluster is broken. It first checks that the cluster and its log can be read.
func (s *session) confirm(ctx context.Context, options StartOptions) error {
	nodes, err := s.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	if _, err := s.auditedRequests(); err != nil {
		return err
	}
	return options.Confirm(fmt.Sprintf(
		"This really breaks the cluster of context %s, with its %s. It is for a practice cluster only. Go ahead?",
		s.Context, textfmt.Count(len(nodes.Items), "node")))
}

func (s *session) setUp(ctx context.Context, options StartOptions) error {
	s.runner.OnProgress("installing the application")
	if err := s.install(ctx); err != nil {
		return err
	}
	if err := s.awaitApplication(ctx); err != nil {
		return err
	}
	if err := s.chooseFaults(ctx, options); err != nil {
		return err
	}
	if err := s.takeBaseline(ctx); err != nil {
		return err
	}
	s.runner.OnProgress("waiting for the symptoms")
	for _, in := range s.Faults {
		if err := s.inject(ctx, in); err != nil {
			return err
		}
	}
	s.noteFaultedSettings(ctx)
	requests, err := s.auditedRequests()
	if err != nil {
		return err
	}
	if len(requests) > 0 {
		s.Since = requests[len(requests)-1].At
	}
	s.Started = time.Now()
	if err := s.save(ctx); err != nil {
		return err
	}
	return s.runner.recordStart(s.storedDrill)
}

// chooseFaults sets s.Faults. It finds the targets of all faults while the cluster is still healthy.
func (s *session) chooseFaults(ctx context.Context, options StartOptions) error {
	for _, f := range options.Faults {
		if err := s.addFault(ctx, f, options.Rand, f.Recovery()); err != nil {
			return err
		}
	}
	for _, i := range options.Rand.Perm(len(options.Catalogue)) {
		f := options.Catalogue[i]
		if len(s.Faults) < options.Stack && s.canAdd(f) {
			_ = s.addFault(ctx, f, options.Rand, 0) // a fault that does not suit this cluster is skipped
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if len(s.Faults) < options.Stack {
		return fmt.Errorf("this cluster can show faults of only %s", textfmt.Count(len(s.Faults), "area"))
	}
	slices.SortStableFunc(s.Faults, func(a, b *fault.Injection) int { return fault.ByArea(a.Fault, b.Fault) })
	return nil
}

// canAdd reports whether a fault may be chosen at random.
func (s *session) canAdd(f fault.Fault) bool {
	if s.onRealCluster() && f.NeedsMachines() {
		return false
	}
	return !slices.ContainsFunc(s.Faults, func(in *fault.Injection) bool { return in.Fault.Area == f.Area })
}

// addFault finds a fault's objects, and adds it to s.Faults if its checks pass within timeout.
func (s *session) addFault(ctx context.Context, f fault.Fault, random *rand.Rand, timeout time.Duration) error {
	in, err := s.faults.Find(ctx, f, fault.Selection{}, random)
	if err != nil {
		return err
	}
	if _, err := in.Texts(); err != nil {
		return fmt.Errorf("the fault %s: %w", f.Name, err)
	}
	if err := s.faults.DropFailingChecks(ctx, in, timeout).Err(); err != nil {
		return fmt.Errorf("this cluster cannot show the fault %s, since it fails the checks without it: %w",
			f.Name, err)
	}
	s.Faults = append(s.Faults, in)
	return nil
}

// maxRealShowsAfter limits Fault.ShowsAfter on a real cluster, where the learner really waits that long.
const maxRealShowsAfter = 5 * time.Second

// inject injects a fault, and waits until one of its checks fails.
func (s *session) inject(ctx context.Context, in *fault.Injection) error {
	if err := s.faults.Inject(ctx, in, func() error { return s.save(ctx) }); err != nil {
		return err
	}
	showsAfter := max(time.Second, time.Duration(in.Fault.ShowsAfter))
	if s.onRealCluster() {
		showsAfter = min(showsAfter, maxRealShowsAfter)
	}
	if err := s.faults.Wait(ctx, showsAfter); err != nil {
		return err
	}
	for _, failure := range s.faults.AwaitSymptoms(ctx, in, in.Fault.Checks) {
		in.FirstFailed = append(in.FirstFailed, failure.Check)
	}
	if len(in.FirstFailed) > 0 {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return fmt.Errorf("the fault %s shows no symptom on this cluster", in.Fault.Name)
}
