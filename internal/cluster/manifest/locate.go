package manifest

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// document is an object as a file has it.
type document struct {
	kube.Ref
	file string
	node *yaml.Node
}

// Locate points each finding to its object in the files, or else to the last link of its cause that is there. Of an object that
// was updated it points to what changed. namespace is that of objects that name none. Pipes, URLs and kustomizations have no lines.
func Locate(files []File, namespace string, findings []report.Finding, changes []report.Change) {
	if len(findings) == 0 {
		return
	}
	var documents []document
	for _, file := range files {
		documents = append(documents, file.documents(namespace)...)
	}
	for i, f := range findings {
		d, found := blamed(documents, f, changes)
		if !found {
			continue
		}
		var fields []string
		if at := slices.IndexFunc(changes, func(c report.Change) bool { return d.is(c.Object) }); at >= 0 {
			fields = changes[at].Fields
		}
		findings[i].Location = report.Location{File: d.file, Line: lineOf(d.node, fields)}
	}
}

// is lets an object that is in no namespace be so, whatever the default.
func (d document) is(o kube.Ref) bool {
	return d.GroupKind() == o.GroupKind() && d.Name == o.Name && (o.Namespace == "" || d.Namespace == o.Namespace)
}

// link matches how a cause names an object.
var link = regexp.MustCompile(`\b([A-Z]\w+) (?:([a-z0-9-]+)/)?([a-z0-9](?:[a-z0-9.-]*[a-z0-9])?)`)

// blamed prefers what the command changed to what it only named.
func blamed(documents []document, f report.Finding, changes []report.Change) (d document, found bool) {
	suspects := []kube.Ref{f.Object}
	for _, m := range slices.Backward(link.FindAllStringSubmatch(f.Cause, -1)) {
		for _, d := range documents {
			if d.Kind == m[1] && d.Name == m[3] {
				suspects = append(suspects, d.GroupKind().Named(cmp.Or(m[2], f.Object.Namespace), m[3]))
			}
		}
	}
	for _, suspect := range suspects {
		i := slices.IndexFunc(documents, func(d document) bool { return d.is(suspect) })
		switch {
		case i < 0:
		case slices.ContainsFunc(changes, func(c report.Change) bool { return documents[i].is(c.Object) }):
			return documents[i], true
		case !found:
			d, found = documents[i], true
		}
	}
	return d, found
}

// documents stops at what is not YAML, such as JSON objects one after the other.
func (f File) documents(namespace string) (all []document) {
	if info, err := os.Stat(f.Name); f.text == nil || err != nil || !info.Mode().IsRegular() {
		return nil
	}
	for decoder := yaml.NewDecoder(NewTextReader(f.text)); ; {
		var root yaml.Node
		if decoder.Decode(&root) != nil {
			return all
		}
		objects := root.Content
		if len(objects) == 1 && strings.HasSuffix(child(objects[0], "kind").Value, "List") {
			objects = child(objects[0], "items").Content
		}
		for _, node := range objects {
			metadata := child(node, "metadata")
			kind := kube.KindOf(child(node, "apiVersion").Value, child(node, "kind").Value)
			ref := kind.Named(cmp.Or(child(metadata, "namespace").Value, namespace), child(metadata, "name").Value)
			all = append(all, document{Ref: ref, file: f.Name, node: node})
		}
	}
}

// child returns an empty node if there is no such key.
func child(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; mapping.Kind == yaml.MappingNode && i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	return &yaml.Node{}
}

// lineOf returns the line of the innermost node that holds all of some paths. Changed metadata counts only if there is nothing else.
func lineOf(node *yaml.Node, paths []string) int {
	if substance := slices.DeleteFunc(slices.Clone(paths), func(p string) bool { return strings.HasPrefix(p, "metadata.") }); len(substance) > 0 {
		paths = substance
	}
	return descend(node, node.Line, "", paths)
}

func descend(node *yaml.Node, line int, at string, paths []string) int {
	for i, inner := range node.Content {
		step, from := at+"["+strconv.Itoa(i)+"]", inner.Line
		if node.Kind == yaml.MappingNode {
			if i%2 == 0 {
				continue
			}
			key := node.Content[i-1]
			step, from = strings.TrimPrefix(at+"."+key.Value, "."), key.Line
		}
		if len(paths) > 0 && !slices.ContainsFunc(paths, func(p string) bool {
			return p != step && !strings.HasPrefix(p, step+".") && !strings.HasPrefix(p, step+"[")
		}) {
			return descend(inner, from, step, paths)
		}
	}
	return line
}
