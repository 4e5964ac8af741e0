package fault

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/kube"
)

// testIntact passes a workload that still runs the same programs on the same data, and still has them probed.
// A workload that lacks any of that may well be ready, and yet is not fixed.
func (c *Client) testIntact(ctx context.Context, _ Check, m Match) error {
	current, err := c.getExisting(ctx, m.Target)
	if err != nil {
		return err
	}
	before, now := podSpecOf(m.Original), podSpecOf(current)
	for _, original := range before.Containers {
		i := slices.IndexFunc(now.Containers, func(c corev1.Container) bool { return c.Name == original.Name })
		if i < 0 {
			return fmt.Errorf("it no longer has the container %s", original.Name)
		}
		if loss := containerLoss(&original, &now.Containers[i]); loss != "" {
			return fmt.Errorf("its container %s %s", original.Name, loss)
		}
		mounted := claimMounts(now, &now.Containers[i])
		for _, mount := range claimMounts(before, &original) {
			if !slices.Contains(mounted, mount) {
				return fmt.Errorf("its container %s no longer has its data at %s", original.Name, mount.path)
			}
		}
	}
	return nil
}

// containerLoss says what a container has lost, or returns "" if it has lost nothing.
func containerLoss(before, now *corev1.Container) string {
	switch {
	case !isVersionOf(before.Image, now.Image):
		return fmt.Sprintf("has the image %s, which is no release of %s", now.Image, kube.RepositoryOf(before.Image))
	case !slices.Equal(slices.Concat(before.Command, before.Args), slices.Concat(now.Command, now.Args)):
		return "runs another command than before"
	case !isAsStrict(before.ReadinessProbe, now.ReadinessProbe):
		return "has lost its readiness probe, or has one that would miss a failure"
	case !isAsStrict(before.LivenessProbe, now.LivenessProbe):
		return "has lost its liveness probe, or has one that would miss a failure"
	}
	return ""
}

// isVersionOf reports whether an image is the original or another tag of it. The pull shows whether that tag exists.
// Another digest does not count, since a lab without a registry would pull any.
func isVersionOf(original, image string) bool {
	if kube.QualifiedImage(image) == kube.QualifiedImage(original) {
		return true
	}
	return kube.RepositoryOf(image) == kube.RepositoryOf(original) && !strings.Contains(image, "@")
}

// slowestProbe is how long a probe may take to notice a failure, unless it was slower before the fault.
const slowestProbe = 3 * time.Minute

// isAsStrict reports whether a probe would notice the failures that an earlier one did. Either may be nil.
// One kind of request may take the place of another, but a command can be judged only by being the same.
func isAsStrict(before, now *corev1.Probe) bool {
	if before == nil || now == nil {
		return before == nil
	}
	if kube.TimeToFailureThreshold(now) > max(slowestProbe, kube.TimeToFailureThreshold(before)) {
		return false
	}
	if before.Exec == nil || now.Exec == nil {
		return before.Exec == nil && now.Exec == nil
	}
	return slices.Equal(before.Exec.Command, now.Exec.Command)
}

// claimMount is a place at which a container has the files of a PersistentVolumeClaim.
type claimMount struct{ claim, subPath, path string }

func claimMounts(spec *corev1.PodSpec, container *corev1.Container) []claimMount {
	var mounts []claimMount
	for _, mount := range container.VolumeMounts {
		for _, volume := range spec.Volumes {
			if claim := volume.PersistentVolumeClaim; claim != nil && volume.Name == mount.Name {
				mounts = append(mounts, claimMount{claim.ClaimName, mount.SubPath, mount.MountPath})
			}
		}
	}
	return mounts
}
