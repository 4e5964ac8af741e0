package rehearse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	kubectlutil "k8s.io/kubectl/pkg/util"

	"github.com/kubedry/kubedry/internal/analysis/progress"
	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/kube"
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
	serverSide := []kubectl.Flag{{Name: "server-side", Value: "true"}, {Name: "force-conflicts", Value: "true"}}
	failure := t.applyAtOnce(large, serverSide...)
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
	config := rest.CopyConfig(t.Config())
	config.Transport = withStrictValidation(config.Transport)
	var runs []*kubectl.Run
	for _, files := range groups {
		invocation, err := kubectl.Apply(files)
		if err != nil {
			return err
		}
		invocation.Flags = append(invocation.Flags, kubectl.Flag{Name: "validate", Value: "false"})
		invocation.Flags = append(invocation.Flags, flags...)
		run, err := kubectl.Start(invocation, config, t.Dir())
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

// withStrictValidation has the API server refuse unknown fields, as kubectl does by default. kubectl would first read
// the OpenAPI document of each API group, to learn that the server can do so. With large CRDs that takes seconds.
func withStrictValidation(next http.RoundTripper) http.RoundTripper {
	const parameter = "fieldValidation"
	return kube.RoundTripFunc(func(request *http.Request) (*http.Response, error) {
		if query := request.URL.Query(); query.Has(parameter) {
			query.Set(parameter, metav1.FieldValidationStrict)
			request = request.Clone(request.Context())
			request.URL.RawQuery = query.Encode()
		}
		return next.RoundTrip(request)
	})
}

// splitBySize separates the objects that are too large for a last-applied annotation from the others.
// Large objects of the same name are in one group, in their order, so the last of them still wins.
func splitBySize(files []manifest.File) (large [][]manifest.File, small []manifest.File) {
	groupOfName := map[string]int{}
	for _, file := range files {
		smallPart := file
		smallPart.Objects = nil
		for _, object := range file.Objects {
			if fitsLastApplied(object) {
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

// fitsLastApplied reports whether the API server takes an object with the annotation that kubectl apply gives it.
func fitsLastApplied(object *unstructured.Unstructured) bool {
	annotated := object.DeepCopy()
	annotated.SetNamespace(cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)) // kubectl fills it in
	if err := kubectlutil.CreateApplyAnnotation(annotated, unstructured.UnstructuredJSONScheme); err != nil {
		return true // kubectl has the better message
	}
	return validation.ValidateAnnotationsSize(annotated.GetAnnotations()) == nil
}
