package diagnose

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// Limits has those of the twin's limits that were passed while a case was played.
type Limits struct {
	// Pods is the limit on the pods that are made, if that is what closed the timeline.
	Pods int
	// Outgrown has a pod of each workload whose script was given up for the memory that it needed.
	Outgrown []*corev1.Pod
}

// podLimitSpot says that the rehearsal was stopped short, and names what was still going.
func (j *judge) podLimitSpot(going []string) report.BlindSpot {
	summary := fmt.Sprintf("The rehearsal ended at %s, since it needs more than its limit of %d pods", j.since(j.After.At), j.Limits.Pods)
	if len(going) > 0 {
		summary += ", with work still going: " + textfmt.Some(going, 4)
	}
	return report.BlindSpot{Decisive: true, Summary: summary + ". A higher --max-pods shows how it ends."}
}

// outgrownScripts lists the scripts that were not played to their end. A real one may well be killed for its memory.
func (j *judge) outgrownScripts() {
	for _, pod := range j.Limits.Outgrown {
		j.blind(outgrownSpot(j.After.WorkloadOf(pod)))
	}
}

func outgrownSpot(workload kube.Ref) report.BlindSpot {
	return report.BlindSpot{Decisive: true, Object: workload, Summary: "Its command takes more memory than the simulated shell's limits allow, " +
		"so how it ends is not known. An exit for its image in --assume would settle that."}
}
