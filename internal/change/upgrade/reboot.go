package upgrade

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	nodeutil "k8s.io/kubernetes/pkg/util/node"

	"github.com/kubedry/kubedry/internal/change"
)

const (
	// readyTimeout is how long rebooted nodes get to be Ready again.
	readyTimeout      = 10 * time.Minute
	readyPollInterval = 2 * time.Second
)

// reboot is the change that restarts drained nodes side by side, and waits until they are Ready.
type reboot struct {
	nodes    []string
	machines Machines
	client   kubernetes.Interface
}

// intent counts the reboot as a part of the drain: nodes that do not come back hold up the upgrade as a blocked
// drain does.
func (r reboot) intent() change.Intent {
	return change.Intent{Name: "the upgrade", Command: "reboot", Removal: change.RemovalByDrain, Reboots: r.nodes}
}

func (r reboot) Intents() []change.Intent { return []change.Intent{r.intent()} }

func (r reboot) Start(ctx context.Context) (change.Run, error) {
	return rebootRun{change.Go(ctx, r.restart), r}, nil
}

func (r reboot) restart(ctx context.Context) error {
	var boots sync.WaitGroup
	for _, node := range r.nodes {
		if machine, err := r.machines.Machine(node); err == nil { // the wait below reports a node that is dead
			boots.Go(machine.Reboot)
		}
	}
	boots.Wait()
	if wait.PollUntilContextTimeout(ctx, readyPollInterval, readyTimeout, false, r.allReady) != nil {
		return fmt.Errorf("%s did not come back from the reboot", strings.Join(r.nodes, ", "))
	}
	return nil
}

// allReady takes a node that cannot be read for one that is not Ready yet.
func (r reboot) allReady(ctx context.Context) (bool, error) {
	for _, name := range r.nodes {
		node, err := r.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if ready := err == nil && nodeutil.IsNodeReady(node); !ready {
			return false, nil
		}
	}
	return true, nil
}

type rebootRun struct {
	*change.Task
	reboot reboot
}

func (r rebootRun) Poll() change.Activity {
	running := r.Running()
	return change.Activity{Waiting: running, Busy: running}
}

func (r rebootRun) Record() change.Record {
	record := change.NewRecord(r.reboot.intent())
	record.Running = r.Running()
	if err := r.Err(); err != nil {
		record.Running = false
		record.Failure = err.Error()
	}
	return record
}

func (r rebootRun) Result() change.Result {
	return change.Result{Command: "reboot " + strings.Join(r.reboot.nodes, " ")}
}
