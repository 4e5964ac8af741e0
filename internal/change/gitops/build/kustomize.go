package build

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	ssautils "github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/konfig"
	kustomizetypes "sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/change/gitops/chart"
	"github.com/kubedry/kubedry/internal/change/gitops/tree"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/kube"
)

// kustomizationKey identifies a build: a directory, and what takes the place of its kustomization.
type kustomizationKey struct {
	files         *tree.Tree
	dir, replaced string
}

type builtKustomization struct {
	text   []byte
	err    error
	reader *tree.Reader
}

// kustomize builds the kustomization in a directory. If replaced is set, that is read in place of the directory's own.
func (w *walk) kustomize(reader *tree.Reader, dir string, replaced []byte) ([]byte, error) {
	key := kustomizationKey{reader.Tree, dir, string(replaced)}
	built := w.kustomizations[key]
	if built == nil {
		built = new(builtKustomization)
		if built.reader, built.err = reader.NewReader(w.ctx); built.err != nil {
			return nil, built.err
		}
		built.text, built.err = w.runKustomize(built.reader, dir, replaced)
		if w.kustomizations == nil {
			w.kustomizations = map[kustomizationKey]*builtKustomization{}
		}
		w.kustomizations[key] = built
	}
	reader.Include(built.reader)
	return built.text, built.err
}

func (w *walk) kustomizeObjects(
	reader *tree.Reader, dir string, replaced []byte,
) ([]*unstructured.Unstructured, error) {
	text, err := w.kustomize(reader, dir, replaced)
	if err != nil {
		return nil, err
	}
	file, err := manifest.Decode(dir, text)
	return file.Objects, err
}

// isPluginError matches how Kustomize refuses a generator or a transformer that is a program.
var isPluginError = regexp.MustCompile(`external plugins disabled|unable to load external plugin`).MatchString

func (w *walk) runKustomize(reader *tree.Reader, dir string, replaced []byte) ([]byte, error) {
	files := &kustomizeFiles{Reader: reader, walk: w, generated: map[string][]byte{}}
	if replaced != nil {
		path := manifest.KustomizationIn(reader.Path(dir))
		_, _ = reader.ReadFile(path) // it counts as read, if there is one
		files.generated[cmp.Or(path, reader.Path(filepath.Join(dir, konfig.DefaultKustomizationFileName())))] = replaced
	}
	text, err := manifest.BuildKustomization(files, reader.Path(dir))
	if err = cmp.Or(files.failure, err); err == nil {
		return text, nil
	}
	readAllBelow(reader, dir, map[string]bool{})
	isNamed := func(remote string) bool { return strings.Contains(err.Error(), remote) }
	if i := slices.IndexFunc(files.remotes, isNamed); i >= 0 && !gitops.IsUnavailable(err) {
		return nil, gitops.Unavailable("the remote base %s cannot be read: %v", files.remotes[i], err)
	}
	if isPluginError(err.Error()) {
		return nil, gitops.Unavailable("the kustomization %s needs a plugin, and kubedry runs none", dir)
	}
	return nil, fmt.Errorf("the kustomization %s: %w", dir, err)
}

// readAllBelow reads whatever a kustomization might use. A build that has failed has read only some of that.
func readAllBelow(reader *tree.Reader, dir string, seen map[string]bool) {
	if seen[dir] || !reader.Exists(reader.Path(dir)) {
		return
	}
	seen[dir] = true
	reader.ReadAll(dir)
	var kustomization kustomizetypes.Kustomization
	data, _ := reader.ReadFile(manifest.KustomizationIn(reader.Path(dir))) // a file has none
	_ = yaml.Unmarshal(data, &kustomization)
	for _, part := range partsOf(kustomization) {
		readAllBelow(reader, filepath.Join(dir, part), seen)
	}
}

func partsOf(k kustomizetypes.Kustomization) []string {
	return slices.Concat(k.Resources, k.Bases, k.Components) //nolint:staticcheck // repositories still use bases
}

// kustomizeFiles is the file system that Kustomize gets: a tree, with some files that exist only in memory.
type kustomizeFiles struct {
	*tree.Reader
	walk      *walk
	generated map[string][]byte
	// remotes has the remote bases that the kustomizations name.
	remotes []string
	// failure is the first error of its own. Kustomize would report a later one, which follows from it.
	failure error
}

func (f *kustomizeFiles) ReadFile(path string) ([]byte, error) {
	data, isGenerated := f.generated[path]
	var err error
	if !isGenerated {
		if !f.Exists(path) || f.IsDir(path) {
			return f.Reader.ReadFile(path) // for its error
		}
		data, err = f.Reader.ReadFile(path)
	}
	if err == nil && manifest.IsKustomization(path) {
		data, err = f.prepare(filepath.Dir(path), data)
	}
	f.failure = cmp.Or(f.failure, err)
	return data, err
}

var isRemote = regexp.MustCompile(`://|^git@|^(git::)?github\.com[/:]`).MatchString

// prepare checks that a kustomization's remote bases may be asked for. It also replaces its helmCharts, for which
// Kustomize would run a program, with files of what they render to.
func (f *kustomizeFiles) prepare(dir string, data []byte) ([]byte, error) {
	var kustomization kustomizetypes.Kustomization
	if kustomization.Unmarshal(data) != nil {
		return data, nil //nolint:nilerr // Kustomize will report that
	}
	for _, remote := range kube.Filter(partsOf(kustomization), isRemote) {
		f.remotes = append(f.remotes, remote)
		if err := f.walk.Charts.CheckReachable(remote); err != nil {
			return nil, err
		}
	}
	if len(kustomization.HelmCharts) == 0 {
		return data, nil
	}
	home := "charts"
	if kustomization.HelmGlobals != nil {
		home = cmp.Or(kustomization.HelmGlobals.ChartHome, home)
	}
	for i, entry := range kustomization.HelmCharts {
		entry.Namespace = cmp.Or(entry.Namespace, kustomization.Namespace)
		text, err := f.inflate(f.Name(dir), home, entry)
		if err != nil {
			return nil, fmt.Errorf("its chart %s: %w", entry.Name, err)
		}
		name := fmt.Sprintf(".helm-chart-%d.yaml", i)
		f.generated[filepath.Join(dir, name)] = []byte(text)
		kustomization.Resources = append(kustomization.Resources, name)
	}
	kustomization.HelmCharts = nil
	return yaml.Marshal(kustomization)
}

// inflate renders one entry of helmCharts: see api/internal/builtins/HelmChartInflationGenerator.go in Kustomize.
func (f *kustomizeFiles) inflate(dir, home string, entry kustomizetypes.HelmChart) (string, error) {
	release := &gitops.Release{
		Name: cmp.Or(entry.ReleaseName, "release-name"), Namespace: cmp.Or(entry.Namespace, "default"),
	}
	var err error
	if entry.Repo == "" {
		release.Chart, err = f.walk.Charts.Load(f.Reader, filepath.Join(dir, home, entry.Name))
	} else {
		address := chart.Address{Repository: entry.Repo, Name: entry.Name, Version: entry.Version}
		release.Chart, err = f.walk.Charts.Fetch(address)
	}
	if err != nil {
		return "", err
	}
	if release.Values, err = f.valuesOf(dir, entry); err != nil {
		return "", err
	}
	options := chart.Options{
		KubeVersion: entry.KubeVersion, APIVersions: entry.ApiVersions, SkipCRDs: !entry.IncludeCRDs,
	}
	rendered, _, err := f.walk.template(release, options)
	if err != nil {
		return "", err
	}
	return ssautils.ObjectsToYAML(kube.Filter(rendered.Objects, func(object *unstructured.Unstructured) bool {
		hook, isHook := object.GetAnnotations()["helm.sh/hook"]
		return !isHook || !entry.SkipHooks && (!entry.SkipTests || !strings.HasPrefix(hook, "test"))
	}))
}

func (f *kustomizeFiles) valuesOf(dir string, entry kustomizetypes.HelmChart) (values map[string]any, err error) {
	inline, _ := yaml.Marshal(entry.ValuesInline) // what was decoded can be encoded
	var fromFile []byte
	if isRemote(entry.ValuesFile) {
		return nil, gitops.Unavailable("its values are at %s", entry.ValuesFile)
	} else if entry.ValuesFile != "" && entry.ValuesMerge != "replace" {
		if fromFile, err = f.Read(filepath.Join(dir, entry.ValuesFile)); err != nil {
			return nil, err
		}
	}
	layers := [][]byte{fromFile, inline}
	if entry.ValuesMerge == "merge" {
		slices.Reverse(layers)
	}
	for _, layer := range layers {
		if values, err = chart.MergeValues(values, layer); err != nil {
			return nil, err
		}
	}
	for _, name := range entry.AdditionalValuesFiles {
		if values, err = mergeValuesFile(values, f.Reader, filepath.Join(dir, name)); err != nil {
			return nil, err
		}
	}
	return values, nil
}
