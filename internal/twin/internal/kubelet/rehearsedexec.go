package kubelet

import (
	"fmt"
	"strings"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
)

// rehearsedExec returns the session of kubectl exec in a rehearsal, or nil if the run has ended. The container there
// stands for one of the user's own. So, like a probe or a hook, a command that needs more than is simulated is taken to
// succeed, and the report says so.
func (w *worker) rehearsedExec(c *container, r *run, command []string) session {
	sessions := make(chan session, 1)
	w.enqueue(func() {
		if c.run != r {
			sessions <- nil
			return
		}
		sh, fleet, pod, subject := w.shellOf(c), w.kubelet.fleet, w.pod, w.describe(c)
		job := sh.job()
		job.Args, job.PublicText, job.Strictness = command, strings.Join(command, " "), shell.Strict
		job.ImageMaySet = func(string) bool { return true }
		sessions <- func(client streams) int {
			status, err := runForClient(r.ctx, client, sh.System, job)
			if err != nil {
				fleet.noteIfOverMemoryBudget(pod, err)
				fleet.Assumed.Note(assumedExec, subject)
				fmt.Fprintf(client.err, "[kubedry] The command is taken to succeed: %v.\n", err)
			}
			return status
		}
	})
	select {
	case s := <-sessions:
		return s
	case <-r.ctx.Done():
		return nil
	}
}
