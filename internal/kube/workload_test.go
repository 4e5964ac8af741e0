package kube

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func controlledBy(kind, name string) metav1.ObjectMeta {
	owner := metav1.OwnerReference{APIVersion: "batch/v1", Kind: kind, Name: name, Controller: new(true)}
	return metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{owner}}
}

func TestJobIsACronJobsByItsOwnerAndNotItsName(t *testing.T) {
	jobs := Jobs(func(_, name string) (*batchv1.Job, error) {
		if name == "backup-29000000" || name == "by-hand" {
			return &batchv1.Job{ObjectMeta: controlledBy("CronJob", "backup")}, nil
		}
		return &batchv1.Job{}, nil
	})
	for job, want := range map[string]string{
		"backup-29000000":  "CronJob backup",
		"by-hand":          "CronJob backup",
		"migrate-20260101": "Job migrate-20260101",
		"backup-next":      "Job backup-next",
	} {
		if got := jobs.WorkloadOf(&corev1.Pod{ObjectMeta: controlledBy("Job", job)}).String(); got != want {
			t.Errorf("a pod of the Job %s: got %s, want %s", job, got, want)
		}
	}
}
