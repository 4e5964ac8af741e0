package fault

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// test is a kind of check. Its error is a sentence about the object.
type test struct {
	run func(c *Client, ctx context.Context, check Check, o Match) error
	// code is that of a finding for it. It is empty if a rehearsal sees as much by itself.
	code report.Code
	// meaning is that finding's summary.
	meaning string
	// writes is set if it leaves traces in the cluster.
	writes bool
}

// The tests that take a field of their own.
const (
	execTest    = "exec"
	answersTest = "answers"
)

var tests = map[string]test{
	"ready":     {run: (*Client).isReady},
	"unstuck":   {run: (*Client).isUnstuck},
	"serves":    {run: (*Client).serves},
	"scales":    {run: (*Client).scales},
	"starts":    {run: (*Client).starts, code: report.Latent, meaning: "All that runs goes on, but no new pod starts.", writes: true},
	"evictable": {run: (*Client).isEvictable, code: report.DrainBlocked, meaning: "No drain of a node with its pods can finish."},
	"permitted": {run: (*Client).isPermitted, code: report.Rejected},
	answersTest: {run: (*Client).answers, code: report.Outage, meaning: "The Kubernetes API, or a part of it, is down from then on."},
	execTest:    {run: (*Client).executes, code: report.Outage, meaning: "Pods stay Running, and what worked in them fails from then on."},
}

// Code is that of a finding for a check that fails, or empty if a rehearsal sees as much by itself.
func (c Check) Code() report.Code { return tests[c.Test].code }

// Meaning is the summary of that finding.
func (c Check) Meaning() string { return tests[c.Test].meaning }

// Writes reports whether a check leaves traces in the cluster.
func (c Check) Writes() bool { return tests[c.Test].writes }

// Failure is a check that an object does not pass.
type Failure struct {
	Check  Check
	Object kube.Ref
	// What is a sentence.
	What string
}

func (f Failure) Error() string { return f.Object.String() + ": " + f.What }

// Failures is an error if there are any.
type Failures []Failure

// Err returns nil if there are none.
func (all Failures) Err() (err error) {
	for _, f := range all {
		err = errors.Join(err, f)
	}
	return err
}

// Check makes some of a fault's checks once, and returns the first failure of each.
func (c *Client) Check(ctx context.Context, in *Injection, checks []Check) (failures Failures) {
	for _, check := range checks {
		role := cmp.Or(check.Object, targetRole)
		scope, objects := in.Scope, in.Scope.Roles[role]
		if role == wholeCluster {
			objects = []Match{{}}
		}
		for _, o := range objects {
			filled, err := render(scope.with(role, o), check)
			if err == nil {
				err = tests[check.Test].run(c, ctx, filled, o)
			}
			if err != nil && !errors.Is(err, errNone) {
				failures = append(failures, Failure{check, cmp.Or(o.Object, in.Targets()[0].Object), err.Error()})
				break
			}
		}
	}
	return failures
}

// Calibrate takes out of a fault's checks those that the cluster fails without it, and returns their failures.
func (c *Client) DropFailingChecks(ctx context.Context, in *Injection, patience time.Duration) (failures Failures) {
	_ = c.Retry(ctx, patience, func() error { // failures has the outcome
		failures = c.Check(ctx, in, in.Fault.Checks)
		return failures.Err()
	})
	in.Fault.Checks = slices.DeleteFunc(slices.Clone(in.Fault.Checks), func(check Check) bool {
		return slices.ContainsFunc(failures, func(f Failure) bool { return f.Check == check })
	})
	return failures
}

// symptomPatience is how much longer than they should symptoms may take.
const symptomPatience = 3 * time.Minute

// AwaitSymptoms reports whether one of some checks comes to fail.
func (c *Client) AwaitSymptoms(ctx context.Context, in *Injection, checks []Check) bool {
	return len(checks) > 0 && c.Retry(ctx, symptomPatience, func() error {
		if len(c.Check(ctx, in, checks)) == 0 {
			return errors.New("all is well")
		}
		return ctx.Err()
	}) == nil
}
