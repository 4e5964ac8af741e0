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

// test is a kind of check.
type test struct {
	// run returns nil if the object passes. Its error is a sentence about the object.
	run func(c *Client, ctx context.Context, check Check, m Match) error
	// code is the code of the finding for a failure. It is empty if a rehearsal sees as much by itself.
	code report.Code
	// meaning is the summary of that finding.
	meaning string
	// writes is set if the test leaves traces in the cluster.
	writes bool
}

// These tests take a field of their own.
const (
	execTest    = "exec"
	shellTest   = "shell"
	answersTest = "answers"
)

// tests has every kind of check, by the name that fault files use.
var tests = map[string]test{
	"ready":    {run: (*Client).testReady},
	"stable":   {run: (*Client).testStable},
	"intact":   {run: (*Client).testIntact},
	"unstuck":  {run: (*Client).testUnstuck},
	"serves":   {run: (*Client).testServes},
	"routes":   {run: (*Client).testRoutes},
	"scales":   {run: (*Client).testScales},
	"scalesUp": {run: (*Client).testScalesUp},
	shellTest:  {run: (*Client).testShell},
	"starts": {
		run: (*Client).testStarts, writes: true,
		code: report.Latent, meaning: "All that runs goes on, but no new pod starts.",
	},
	"evictable": {
		run:  (*Client).testEvictable,
		code: report.DrainBlocked, meaning: "No drain of a node with its pods can finish.",
	},
	"permitted": {run: (*Client).testPermitted, code: report.AccessLost},
	answersTest: {
		run:  (*Client).testAnswers,
		code: report.Outage, meaning: "The Kubernetes API, or a part of it, is down from then on.",
	},
	execTest: {
		run:  (*Client).testExec,
		code: report.Outage, meaning: "Pods stay Running, and what worked in them fails from then on.",
	},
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
	// What is a sentence that says what is wrong with the object.
	What string
}

func (f Failure) Error() string { return f.Object.String() + ": " + f.What }

// Failures is the outcome of several checks.
type Failures []Failure

// Err joins the failures into one error. It returns nil if there are none.
func (all Failures) Err() error {
	var errs []error
	for _, f := range all {
		errs = append(errs, f)
	}
	return errors.Join(errs...)
}

// Has reports whether a check is among those that have failed.
func (all Failures) Has(check Check) bool {
	return slices.ContainsFunc(all, func(f Failure) bool { return f.Check == check })
}

// Check runs some of a fault's checks once, and returns the first failure of each.
// A check that needs a role without objects is skipped.
func (c *Client) Check(ctx context.Context, in *Injection, checks []Check) Failures {
	var failures Failures
	for _, check := range checks {
		if failure, failed := c.firstFailure(ctx, in, check); failed {
			failures = append(failures, failure)
		}
	}
	return failures
}

func (c *Client) firstFailure(ctx context.Context, in *Injection, check Check) (Failure, bool) {
	role := cmp.Or(check.Object, targetRole)
	matches := in.ObjectsOf(check)
	if role == wholeCluster {
		matches = []Match{everything}
	}
	for _, m := range matches {
		filled, err := fillIn(in.Scope.with(role, m), check)
		if err == nil {
			err = tests[check.Test].run(c, ctx, filled, m)
		}
		if err == nil || errors.Is(err, errNoMatch) {
			continue
		}
		failure := Failure{Check: check, Object: m.Object, What: err.Error()}
		if role == wholeCluster {
			failure.Object = in.Targets()[0].Object
		}
		return failure, true
	}
	return Failure{}, false
}

// DropFailingChecks is called before a fault is injected. It waits up to timeout for all the fault's checks to pass.
// It removes from the injection the checks that still fail, since they can show nothing, and returns their failures.
func (c *Client) DropFailingChecks(ctx context.Context, in *Injection, timeout time.Duration) Failures {
	var failures Failures
	_ = c.Retry(ctx, timeout, func() error { // failures has the outcome
		failures = c.Check(ctx, in, in.Fault.Checks)
		return failures.Err()
	})
	in.Fault.Checks = kube.Filter(in.Fault.Checks, func(check Check) bool { return !failures.Has(check) })
	return failures
}

// symptomTimeout is how long AwaitSymptoms waits.
const symptomTimeout = 3 * time.Minute

// AwaitSymptoms waits for one of the checks to fail, and returns the failures. It returns none if all keep passing.
func (c *Client) AwaitSymptoms(ctx context.Context, in *Injection, checks []Check) Failures {
	if len(checks) == 0 {
		return nil
	}
	var failures Failures
	err := c.Retry(ctx, symptomTimeout, func() error {
		failures = c.Check(ctx, in, checks)
		if len(failures) == 0 {
			return errors.New("every check passes")
		}
		return ctx.Err() // a check that fails because the context has ended is no symptom
	})
	if err != nil {
		return nil
	}
	return failures
}
