package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilrand "k8s.io/apimachinery/pkg/util/rand"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/lab"
	"github.com/kubedry/kubedry/internal/textfmt"
	"github.com/kubedry/kubedry/internal/twin"
)

// LabName is that of the lab that a drill starts for itself.
const LabName = "drill"

// StartOptions is a drill to start.
type StartOptions struct {
	// Faults has those that were named. Rand add others from Catalogue, each of another area, until there are Stack.
	Faults    []fault.Fault
	Catalogue fault.Catalogue
	Stack     int
	Rand      *rand.Rand

	// Lab is a running one to use. Without that or a real cluster, the drill starts its own.
	Lab           string
	Image, CNIDir string
	// AuditLog is a real API server's, if it can be read from here.
	AuditLog string
	// Confirm asks before a real cluster is broken, and returns an error unless that may go ahead.
	Confirm func(question string) error
}

// Start injects faults and waits for their symptoms. If it fails, it takes back what it has done.
func (c Runner) Start(ctx context.Context, o StartOptions) (View, error) {
	lock, err := c.lock()
	if err != nil {
		return View{}, err
	}
	defer lock.Close() //nolint:errcheck // nothing was written to it
	if i := slices.IndexFunc(o.Faults, fault.Fault.NeedsMachines); i >= 0 && c.Context != "" {
		return View{}, fmt.Errorf("the fault %s cannot be undone through the API, so it is for a lab only", o.Faults[i].Name)
	}
	own := c
	own.Context = ""
	if _, err := own.resume(ctx); !errors.Is(err, errNone) {
		return View{}, cmp.Or(err, errors.New("a drill is running already. End it with kubedry drill check, or give up with kubedry drill restore"))
	}
	s := &session{coach: c, state: state{
		Format: format, ID: utilrand.String(8), Context: c.Context, Image: o.Image, AuditLog: o.AuditLog, Random: len(o.Faults) == 0,
	}}
	if err := s.open(ctx, o); err != nil {
		return View{}, err
	}
	if err := s.setUp(ctx, o); err != nil {
		c.Announce("taking it back")
		if _, failure := s.putBack(context.WithoutCancel(ctx)); failure != nil {
			return View{}, fmt.Errorf("%w\nTaking it back failed too, so run kubedry drill restore: %w", err, failure)
		}
		return View{}, err
	}
	return s.view(Running)
}

// open gets hold of the cluster.
func (s *session) open(ctx context.Context, o StartOptions) error {
	if s.Context == "" {
		if err := s.openLab(ctx, o); err != nil {
			return err
		}
	}
	if err := s.connect(); err != nil {
		return err
	}
	if s.cluster.CNIDir = o.CNIDir; s.Context != "" {
		nodes, err := s.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err == nil && o.AuditLog != "" {
			_, err = lab.ReadAudit(o.AuditLog, false)
		}
		if err != nil {
			return err
		}
		if err := o.Confirm(fmt.Sprintf("This really breaks the cluster of context %s, with its %s. It is for a practice cluster only. Go ahead?",
			s.Context, textfmt.Count(len(nodes.Items), "node"))); err != nil {
			return err
		}
	}
	return s.begin(ctx)
}

// headStart is about the cluster time that a start takes. The lab's clock starts that much early, so that kubectl gets ages right.
const headStart = 4 * time.Minute

func (s *session) openLab(ctx context.Context, o StartOptions) (err error) {
	if s.lab, err = lab.Named(s.coach.Home, cmp.Or(o.Lab, LabName)); err != nil {
		return err
	}
	if o.Lab == "" {
		if err := s.replaceLab(ctx, o.Catalogue); err != nil {
			return err
		}
	}
	status := s.lab.Status(ctx)
	if status.Problem != "" {
		return errors.New(status.Problem)
	}
	s.Lab, s.PID, s.AuditLog = s.lab.Name, status.PID, status.AuditLog
	if o.Lab != "" {
		return nil
	}
	return os.WriteFile(s.coach.file(labFile), []byte(strconv.Itoa(s.PID)), 0o600)
}

// replaceLab starts the drills' own lab, in the place of an earlier drill's.
func (s *session) replaceLab(ctx context.Context, catalogue fault.Catalogue) error {
	s.coach.Announce("starting a lab")
	last, _ := os.ReadFile(s.coach.file(labFile)) // without it no lab is a drill's
	if status := s.lab.Status(ctx); status.State == lab.Running && status.Problem == "" && strconv.Itoa(status.PID) != string(last) {
		return fmt.Errorf("there is a lab %[1]q that no drill started. Use it with --lab %[1]s, or first: kubedry lab down %[1]s", LabName)
	}
	builtIn, err := source.Open(ctx, source.LabName)
	if err = cmp.Or(err, s.lab.Down(ctx)); err != nil {
		return err
	}
	spec := lab.Spec{Config: twin.Config{Source: builtIn, Start: time.Now().Add(-headStart)}}
	for _, f := range catalogue {
		spec.Assumptions = f.AddAssumptions(spec.Assumptions)
	}
	_, err = s.lab.Up(ctx, spec, func(twin.Progress) {})
	return err
}

func (s *session) setUp(ctx context.Context, o StartOptions) error {
	s.coach.Announce("installing the application")
	if err := s.install(ctx); err != nil {
		return err
	}
	if err := s.awaitApplication(ctx); err != nil {
		return err
	}
	if err := s.chooseFaults(ctx, o); err != nil {
		return err
	}
	s.coach.Announce("waiting for the symptoms")
	for _, in := range s.Faults {
		if err := s.inject(ctx, in); err != nil {
			return err
		}
	}
	if requests, err := s.audit(); err != nil {
		return err
	} else if len(requests) > 0 {
		s.Since = requests[len(requests)-1].At
	}
	s.Started = time.Now()
	return s.save(ctx)
}

// chooseFaults aims them all, before any is injected.
func (s *session) chooseFaults(ctx context.Context, o StartOptions) error {
	for _, f := range o.Faults {
		if err := s.aim(ctx, f, o.Rand, f.Recovery()); err != nil {
			return err
		}
	}
	for _, i := range o.Rand.Perm(len(o.Catalogue)) {
		f := o.Catalogue[i]
		if len(s.Faults) < o.Stack && (s.Lab != "" || !f.NeedsMachines()) && !slices.ContainsFunc(s.Faults, func(in *fault.Injection) bool { return in.Fault.Area == f.Area }) {
			_ = s.aim(ctx, f, o.Rand, 0) // one that does not suit this cluster is passed over
		}
	}
	if len(s.Faults) < o.Stack {
		return cmp.Or(ctx.Err(), fmt.Errorf("this cluster can show faults of only %s", textfmt.Count(len(s.Faults), "area")))
	}
	slices.SortStableFunc(s.Faults, func(a, b *fault.Injection) int { return fault.ByArea(a.Fault, b.Fault) })
	return nil
}

func (s *session) aim(ctx context.Context, f fault.Fault, dice *rand.Rand, patience time.Duration) error {
	in, err := s.cluster.Find(ctx, f, fault.Selection{}, dice)
	if err != nil {
		return err
	}
	if _, err := in.Texts(); err != nil {
		return fmt.Errorf("the fault %s: %w", f.Name, err)
	}
	if failures := s.cluster.DropFailingChecks(ctx, in, patience); len(failures) > 0 {
		return fmt.Errorf("this cluster cannot show the fault %s, since it fails the checks without it: %w", f.Name, failures.Err())
	}
	s.Faults = append(s.Faults, in)
	return nil
}

// realRipening is the most that a learner waits for a real cluster's symptoms to grow plainer.
const realRipening = 5 * time.Second

func (s *session) inject(ctx context.Context, in *fault.Injection) error {
	if err := s.cluster.Inject(ctx, in, func() error { return s.save(ctx) }); err != nil {
		return err
	}
	ripening := max(time.Second, time.Duration(in.Fault.ShowsAfter))
	if s.Context != "" {
		ripening = min(ripening, realRipening)
	}
	if err := s.cluster.Wait(ctx, ripening); err != nil {
		return err
	}
	if !s.cluster.AwaitSymptoms(ctx, in, in.Fault.Checks) {
		return cmp.Or(ctx.Err(), fmt.Errorf("the fault %s shows no symptom on this cluster", in.Fault.Name))
	}
	return nil
}
