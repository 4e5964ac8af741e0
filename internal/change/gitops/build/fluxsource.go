package build

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/sourceignore"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/change/gitops/tree"
	"github.com/kubedry/kubedry/internal/kube"
)

// This file finds the files that one of Flux's sources stands for.

func fluxSource(kind, namespace, name string) kube.Ref {
	return kube.Kind{Group: sourcev1.GroupVersion.Group, Kind: kind}.Named(namespace, name)
}

// openFluxSource returns a reader for a path of a source, and what that path is in the repository.
func (w *walk) openFluxSource(r *rendering, source kube.Ref, name string) (*tree.Reader, string, error) {
	name = path.Join(".", name)
	if source.Is(gitops.KindExternalArtifact) {
		// No revision has the artifact itself. Looking for it waits until all generators are known.
		if _, err := w.lookUp(r, source); err != nil {
			return nil, "", err
		}
		if origin, dir, found := w.originOf(r, source, name); found {
			source, name = origin, path.Join(dir, name)
		}
	}
	reader, err := w.readerOfFluxSource(r, source, name)
	if err == nil && reader.Has(sourceignore.IgnoreFile) {
		rules, _ := reader.Read(sourceignore.IgnoreFile) // Flux could not read it either
		r.IgnoreRules = digestOf(r.IgnoreRules, rules)
	}
	return reader, name, err
}

// readerOfFluxSource is readerOf for one of Flux's sources.
func (w *walk) readerOfFluxSource(r *rendering, source kube.Ref, path string) (*tree.Reader, error) {
	object, err := w.lookUp(r, source)
	switch {
	case err != nil:
		return nil, err
	case !source.Is(gitops.KindGitRepository):
		return nil, gitops.Unsupported("its files come from %s, which kubedry does not read", source)
	case object == nil && w.wasRemoved(source):
		return nil, missing(source)
	case object == nil: // flux bootstrap makes it, and not all repositories keep that
		if !slices.ContainsFunc(w.Repository.Trees, func(files *tree.Tree) bool { return files.Has(path) }) {
			return nil, missing(source)
		}
		w.assume("These are not below the paths, and are taken to name this repository", source.String())
		return r.reader, nil
	}
	repository, err := gitops.Decode[sourcev1.GitRepository](object)
	if err != nil {
		return nil, err
	}
	if len(repository.Spec.Include) > 0 {
		return nil, gitops.Unsupported("%s includes other repositories, which kubedry does not read", source)
	}
	if rules := repository.Spec.Ignore; rules != nil {
		r.IgnoreRules = digestOf(r.IgnoreRules, rules)
	}
	revision := ""
	if ref := repository.Spec.Reference; ref != nil {
		revision = cmp.Or(ref.Commit, ref.Name, ref.SemVer, ref.Tag, ref.Branch) // in Flux's order of precedence
	}
	return w.readerOf(r, gitSource{url: repository.Spec.URL, revision: revision, path: path})
}

// artifactGenerator is a part of ArtifactGenerator in api/v1beta1 of github.com/fluxcd/source-watcher.
type artifactGenerator struct {
	Spec struct {
		Sources   []struct{ Alias, Kind, Namespace, Name string }
		Artifacts []struct {
			Name string
			Copy []artifactCopy
		}
	}
}

// artifactCopy copies from @ALIAS/PATTERN to @artifact/PATH.
type artifactCopy struct {
	From, To, Strategy string
	Exclude            []string
}

// originOf returns the source and the directory that a generated artifact is a part of. There are none unless each of
// its copies keeps a whole directory in its place below that one, and one of those has the wanted path.
func (w *walk) originOf(r *rendering, artifact kube.Ref, wanted string) (origin kube.Ref, dir string, found bool) {
	for _, ref := range slices.SortedFunc(maps.Keys(w.objects), kube.Ref.Compare) {
		if !ref.Is(gitops.KindArtifactGenerator) || ref.Namespace != artifact.Namespace {
			continue
		}
		generator, err := gitops.Decode[artifactGenerator](w.objects[ref].Unstructured)
		if err != nil {
			continue
		}
		for _, made := range generator.Spec.Artifacts {
			if made.Name != artifact.Name {
				continue
			}
			r.Inputs = digestOf(r.Inputs, made)
			alias, dir, _ := strings.Cut(commonRoot(made.Copy, wanted), "/")
			for _, source := range generator.Spec.Sources {
				if "@"+source.Alias == alias {
					return fluxSource(source.Kind, cmp.Or(source.Namespace, ref.Namespace), source.Name), dir, true
				}
			}
		}
	}
	return kube.Ref{}, "", false
}

// commonRoot returns the @ALIAS/DIRECTORY of which some copies take parts, or "" if there is none that has wanted.
func commonRoot(copies []artifactCopy, wanted string) string {
	root, hasWanted := "", false
	for _, c := range copies {
		from, isWhole := strings.CutSuffix(c.From, "/**")
		to := strings.TrimSuffix(strings.TrimPrefix(c.To, "@artifact"), "/")
		own, keepsPlace := strings.CutSuffix(from, to)
		if !isWhole || !keepsPlace || len(c.Exclude) > 0 || c.Strategy != "" || cmp.Or(root, own) != own {
			return ""
		}
		root, hasWanted = own, hasWanted || strings.HasPrefix("/"+wanted+"/", to+"/")
	}
	if !hasWanted {
		return ""
	}
	return root
}
