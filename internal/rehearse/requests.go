package rehearse

import (
	"context"

	"github.com/kubedry/kubedry/internal/change/plan"
)

// requestsRun is the requests of a change that is to be shipped.
type requestsRun struct {
	*plan.Run
	command string
}

func (s *stage) startRequests(ctx context.Context, p plan.Plan) (requestsRun, error) {
	run, err := plan.Start(ctx, p, plan.RunOptions{Config: s.Config(), Observer: s.observer, InTwin: true})
	return requestsRun{run, p.Command}, err
}

func (r requestsRun) Display() string { return r.command }
func (requestsRun) Output() string    { return "" }
func (requestsRun) UsageError() error { return nil } // the dry run has had its say
