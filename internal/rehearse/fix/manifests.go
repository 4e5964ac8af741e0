package fix

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/rehearse/fix/yamltext"
)

// DocumentsOf finds the documents of the objects that -f or -k have given. inputs has the content of all that was
// read for them, by its name. namespace is that of the objects that name none.
// Standard input, pipes, URLs and a kustomization's remote bases have no documents.
func DocumentsOf(files []manifest.File, inputs map[string][]byte, namespace string) map[kube.Ref][]Document {
	documents := map[kube.Ref][]Document{}
	for _, file := range files {
		info, err := os.Stat(file.Name)
		if err != nil || file.Name == manifest.Stdin {
			continue
		}
		written := objectsIn(inputs, file.Name)
		if info.IsDir() {
			written = objectsIn(inputs, nearestFirst(file.Name, slices.Collect(maps.Keys(inputs)))...)
		}
		built := sets.New[kube.Ref]()
		for _, object := range file.Objects {
			kind := kube.KindOf(object.GetAPIVersion(), object.GetKind())
			built.Insert(kind.Named(cmp.Or(object.GetNamespace(), namespace), object.GetName()))
		}
		for ref := range built {
			found := documentsAmong(written, ref, built, namespace)
			if _, isText := inputs[file.Name]; len(written) == 0 && isText && info.Mode().IsRegular() {
				found = []Document{{Path: file.Name, Text: inputs[file.Name]}} // the search says why it is of no use
			}
			documents[ref] = append(found, documents[ref]...) // the last file to have an object wins
		}
	}
	return documents
}

// writtenObject is an object in a file.
type writtenObject struct {
	kube.Ref
	Document
}

func objectsIn(inputs map[string][]byte, paths ...string) []writtenObject {
	var all []writtenObject
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		if file, err := yamltext.Parse(inputs[path]); err == nil {
			for _, o := range file.Objects {
				all = append(all, writtenObject{o.Ref, Document{Path: path, Text: inputs[path], Line: o.Line}})
			}
		}
	}
	return all
}

// nearestFirst puts the files of a kustomization's own directory before those of its bases, which others may share.
func nearestFirst(dir string, paths []string) []string {
	top, _ := realPath(dir) // without it, the files are in the order of their names
	distance := func(path string) int {
		name, _ := filepath.Rel(top, path)
		return strings.Count(name, ".."+string(filepath.Separator))
	}
	slices.SortFunc(paths, func(a, b string) int { return cmp.Or(distance(a)-distance(b), cmp.Compare(a, b)) })
	return paths
}

// documentsAmong returns the documents of an object. A kustomization may have given it a prefix, a suffix and another
// namespace, so they are those with the longest name that is a part of its own.
func documentsAmong(written []writtenObject, object kube.Ref, built sets.Set[kube.Ref], namespace string) []Document {
	alike := kube.Filter(written, func(w writtenObject) bool {
		return w.GroupKind() == object.GroupKind() && w.Name != "" && strings.Contains(object.Name, w.Name)
	})
	if len(alike) == 0 {
		return nil
	}
	name := slices.MaxFunc(alike, func(a, b writtenObject) int { return len(a.Name) - len(b.Name) }).Name
	named := kube.Filter(alike, func(w writtenObject) bool { return w.Name == name })
	var documents []Document
	for _, w := range named {
		// An object of the same name may be in the namespace that the document is for.
		inItsNamespace := object.GroupKind().Named(cmp.Or(w.Namespace, namespace), object.Name)
		if inItsNamespace == object || !built.Has(inItsNamespace) {
			documents = append(documents, w.Document)
		}
	}
	return documents
}
