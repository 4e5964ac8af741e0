package helm

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/kube"
)

// Revision is one revision of a release.
type Revision struct {
	*releasev1.Release
	// record is the Secret or the ConfigMap that holds it.
	record *unstructured.Unstructured
	// objects has those of the manifest. An object that names no namespace has none here.
	objects []kube.Ref
}

func objectsIn(text string) []*unstructured.Unstructured {
	var objects []*unstructured.Unstructured
	for _, document := range releaseutil.SplitManifests(text) {
		file, _ := manifest.Decode("", []byte(document)) // Helm applies nothing of a document that is no object
		objects = append(objects, file.Objects...)
	}
	return objects
}

// Has reports whether the revision's manifest has an object. A nil revision has none.
func (r *Revision) Has(object kube.Ref) bool {
	return r != nil && slices.ContainsFunc(r.objects, func(o kube.Ref) bool {
		inSameNamespace := object.Namespace == "" || object.Namespace == cmp.Or(o.Namespace, r.Namespace)
		return o.Is(object.GroupKind()) && o.Name == object.Name && inSameNamespace
	})
}

// hasHook reports whether an object is one of the revision's hooks. A nil revision has none.
// A hook with generateName has no name, here or in its request.
func (r *Revision) hasHook(object kube.Ref) bool {
	return r != nil && !r.Has(object) && slices.ContainsFunc(r.Hooks, func(h *releasev1.Hook) bool {
		return h.Kind == object.Kind && h.Name == object.Name
	})
}

// Hooks names the hooks that the command runs. r is the revision that it makes, or uninstalls.
func (c Command) Hooks(r *Revision) []string {
	action := c.verb
	switch {
	case c.isOn("no-hooks") || r == nil:
		return nil
	case c.Uninstalls():
		action = "delete"
	case c.verb == upgrade && r.Info.Status == common.StatusPendingInstall:
		action = install
	}
	var names []string
	for _, event := range []string{"pre-" + action, "post-" + action} {
		for _, hook := range r.Hooks {
			if slices.Contains(hook.Events, releasev1.HookEvent(event)) {
				names = append(names, fmt.Sprintf("%s %s (%s)", hook.Kind, hook.Name, event))
			}
		}
	}
	return names
}

// JobsRun names the revision's hooks that are Jobs or pods, and that Helm has started.
func (r *Revision) JobsRun() []string {
	var names []string
	for _, hook := range r.Hooks {
		runsContainers := hook.Kind == kube.KindJob.Kind || hook.Kind == kube.KindPod.Kind
		if runsContainers && !hook.LastRun.StartedAt.Before(r.Info.LastDeployed) { // a rollback copies older runs
			names = append(names, hook.Kind+" "+hook.Name)
		}
	}
	return names
}

// ChartName returns the chart's name and version, as `helm history` shows them.
func (r *Revision) ChartName() string {
	if r.Chart == nil || r.Chart.Metadata == nil {
		return ""
	}
	return r.Chart.Metadata.Name + "-" + r.Chart.Metadata.Version
}

// isRollback reports whether `helm rollback` made the revision. Only Helm 4 has a field for that.
func (r *Revision) isRollback() bool {
	return r.Info.Status == common.StatusPendingRollback || r.Info.RollbackRevision > 0 ||
		strings.HasPrefix(r.Info.Description, "Rollback ")
}

// Mark recognizes a revision, and any later rollback to it. Its JSON form is part of the undo file.
type Mark struct {
	Number int `json:"number"`
	// Digest is that of the revision's manifest and values, and of the time at which the release was installed.
	Digest string `json:"digest"`
}

func (r *Revision) mark() Mark {
	values, _ := json.Marshal(r.Config) // they were decoded from JSON
	installed := r.Info.FirstDeployed.UTC().String()
	return Mark{Number: r.Version, Digest: digestOf([]byte(r.Manifest), values, []byte(installed))}
}

// matches reports whether a revision is the marked one, or a rollback to it. Nothing matches a nil mark.
func (m *Mark) matches(r *Revision) bool {
	return m != nil && r != nil && r.mark().Digest == m.Digest && (r.Version == m.Number || r.isRollback())
}

// Is reports whether a revision is the marked one itself.
func (m *Mark) Is(r *Revision) bool { return m.matches(r) && r.Version == m.Number }

// rendersAs reports whether two revisions have the same manifest and hooks.
func (r *Revision) rendersAs(other *Revision) bool {
	isSame := func(a, b *releasev1.Hook) bool { return a.Manifest == b.Manifest }
	return r.Manifest == other.Manifest && slices.EqualFunc(r.Hooks, other.Hooks, isSame)
}

// inputDigest is a digest of the revision's values and chart. Helm's record leaves out the files of subcharts.
func (r *Revision) inputDigest() string {
	values, _ := json.Marshal(r.Config) // these were all decoded from JSON
	parts := [][]byte{values}
	if r.Chart != nil {
		about, _ := json.Marshal(r.Chart.Metadata)
		defaults, _ := json.Marshal(r.Chart.Values)
		parts = append(parts, about, defaults)
		for _, file := range slices.Concat(r.Chart.Templates, r.Chart.Files) {
			parts = append(parts, []byte(file.Name), file.Data)
		}
	}
	return digestOf(parts...)
}

func digestOf(parts ...[]byte) string {
	digest := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(digest, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(digest.Sum(nil))
}
