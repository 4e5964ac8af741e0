package build

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kustomizetypes "sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
)

// renderArgoKustomization builds a source after the edits that Argo CD makes with kustomize edit.
func (w *walk) renderArgoKustomization(s argoSource) ([]*unstructured.Unstructured, error) {
	path := manifest.KustomizationIn(s.reader.Path(s.Path))
	if s.Kustomize == nil || path == "" {
		return w.kustomizeObjects(s.reader, s.Path, nil)
	}
	var kustomization kustomizetypes.Kustomization
	data, err := s.reader.ReadFile(path)
	if err == nil {
		err = kustomization.Unmarshal(data)
	}
	if err == nil {
		err = s.edit(&kustomization)
	}
	if err == nil {
		data, err = yaml.Marshal(kustomization)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.reader.Name(path), manifest.WithoutQuotedInput(err))
	}
	return w.kustomizeObjects(s.reader, s.Path, data)
}

func (s *argoSource) edit(k *kustomizetypes.Kustomization) error {
	edits := s.Kustomize
	k.NamePrefix = cmp.Or(edits.NamePrefix, k.NamePrefix)
	k.NameSuffix = cmp.Or(edits.NameSuffix, k.NameSuffix)
	k.Namespace = cmp.Or(edits.Namespace, k.Namespace)
	k.Patches = append(k.Patches, edits.Patches...)
	for _, text := range edits.Images {
		image := parseImage(s.expand(text))
		k.Images = slices.DeleteFunc(k.Images, func(old kustomizetypes.Image) bool { return old.Name == image.Name })
		k.Images = append(k.Images, image)
	}
	for _, replicas := range edits.Replicas {
		count, err := replicas.Count.Int64()
		if err != nil {
			return fmt.Errorf("the replicas of %s: %w", replicas.Name, err)
		}
		k.Replicas = append(k.Replicas, kustomizetypes.Replica{Name: replicas.Name, Count: count}) // the last wins
	}
	if len(edits.CommonLabels) > 0 {
		labels := kustomizetypes.Label{
			Pairs:            map[string]string{},
			IncludeSelectors: !edits.LabelWithoutSelector,
			IncludeTemplates: edits.LabelIncludeTemplates,
		}
		for key, value := range edits.CommonLabels {
			labels.Pairs[key] = s.expand(value)
		}
		k.Labels = append(k.Labels, labels)
	}
	if k.CommonAnnotations == nil {
		k.CommonAnnotations = map[string]string{}
	}
	maps.Copy(k.CommonAnnotations, edits.CommonAnnotations)
	for _, component := range edits.Components {
		if !edits.IgnoreMissingComponents || s.reader.Has(filepath.Join(s.Path, component)) {
			k.Components = append(k.Components, component)
		}
	}
	return nil
}

// parseImage reads an argument of kustomize edit set image: [NAME=]IMAGE[:TAG][@DIGEST].
func parseImage(text string) kustomizetypes.Image {
	var image kustomizetypes.Image
	name, target, isRenamed := strings.Cut(text, "=")
	if !isRenamed {
		target = name
	}
	target, image.Digest, _ = strings.Cut(target, "@")
	if colon := strings.LastIndex(target, ":"); colon > strings.LastIndex(target, "/") {
		target, image.NewTag = target[:colon], target[colon+1:]
	}
	image.Name = target
	if isRenamed {
		image.Name, image.NewName = name, target
	}
	return image
}
