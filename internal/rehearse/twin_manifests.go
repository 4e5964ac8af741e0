package rehearse

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/analysis/progress"
	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
)

// This file applies the manifests of a source.

// apply applies files and lets the cluster settle.
//
// It applies objects on the client's side, since a later kubectl apply needs their last-applied annotation to remove
// fields. An object that is too large for that annotation goes by server-side apply, as it must have done in a real
// cluster. Each of those takes the API server a good part of a second, so they go side by side.
func (t *observedTwin) apply(ctx context.Context, files []manifest.File) error {
	period := t.shortPeriod(ctx, progress.RetryWindow)
	large, small := splitBySize(files)
	failure := t.applyAtOnce(large, kubectl.ServerSide...)
	if len(small) > 0 {
		failure = errors.Join(failure, t.applyAtOnce([][]manifest.File{small}))
	}
	period.patience.LookAhead = time.Now().Add(time.Minute)
	if limit := t.watch(ctx, period, noChange{}).Limits.Pods; limit > 0 {
		return fmt.Errorf("%w of %d; --max-pods raises that", errPodLimit, limit)
	}
	return failure
}

// applyAtOnce runs one kubectl apply for each group of files, and waits for them all.
func (t *observedTwin) applyAtOnce(groups [][]manifest.File, flags ...kubectl.Flag) error {
	var runs []*kubectl.Run
	for _, files := range groups {
		run, err := kubectl.StartOnFiles("apply", files, flags, t.Cluster)
		if err != nil {
			return err
		}
		runs = append(runs, run)
	}
	var failures []error
	for _, run := range runs {
		<-run.Done()
		if failure := run.Record().Failure; failure != "" {
			failures = append(failures, errors.New(failure))
		}
	}
	return errors.Join(failures...)
}

// splitBySize separates the objects that are too large for a last-applied annotation from the others.
// Large objects of the same name are in one group, in their order, so the last of them still wins.
func splitBySize(files []manifest.File) (large [][]manifest.File, small []manifest.File) {
	groupOfName := map[string]int{}
	for _, file := range files {
		smallPart := file
		smallPart.Objects = nil
		for _, object := range file.Objects {
			if kubectl.FitsLastApplied(object) {
				smallPart.Objects = append(smallPart.Objects, object)
				continue
			}
			group, isKnown := groupOfName[object.GetName()]
			if !isKnown {
				group, large = len(large), append(large, nil)
				groupOfName[object.GetName()] = group
			}
			largePart := file
			largePart.Objects = []*unstructured.Unstructured{object}
			large[group] = append(large[group], largePart)
		}
		if len(smallPart.Objects) > 0 {
			small = append(small, smallPart)
		}
	}
	return large, small
}
