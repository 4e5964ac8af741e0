package podspec

import (
	"regexp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/report"
)

// TrialSuffix follows a CronJob's name in that of the Job that tries its next run.
const TrialSuffix = "-next"

// runOfCronJob matches what a CronJob adds to its name for a Job: the scheduled minute.
var runOfCronJob = regexp.MustCompile(`(-\d{8,}|` + TrialSuffix + `)$`)

// Lineage names the workload whose pods succeed one another: the Deployment
// above a ReplicaSet, the CronJob above a Job, or else the controller or the pod
// itself. It needs only the pod, so it also works while that is being admitted.
func Lineage(pod *corev1.Pod) report.Object {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.Kind == "Node" {
		return report.Object{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}
	}
	lineage := report.Object{Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name}
	if name, ok := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); ok && owner.Kind == "ReplicaSet" {
		lineage.Kind, lineage.Name = "Deployment", name
	} else if owner.Kind == "Job" && runOfCronJob.MatchString(owner.Name) {
		lineage.Kind, lineage.Name = "CronJob", runOfCronJob.ReplaceAllString(owner.Name, "")
	}
	return lineage
}
