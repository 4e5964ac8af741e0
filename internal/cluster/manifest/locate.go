package manifest

import (
	"cmp"
	"os"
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

// Locate points each finding to its object in the files, or else to the last object of its chain that is there.
// Of an object that was updated, it points to what changed. namespace is that of the objects that name none.
// Pipes, URLs and kustomizations have no lines to point to.
func Locate(files []File, namespace string, findings []report.Finding, changes []report.Change) {
	if len(findings) == 0 {
		return
	}
	var documents []document
	for _, file := range files {
		documents = append(documents, file.documents(namespace)...)
	}
	for i, f := range findings {
		if d, found := documentOf(f, documents, changes); found {
			change, _ := d.changeIn(changes)
			findings[i].Location = report.Location{File: d.file, Line: lineOf(d.node, change.Fields)}
		}
	}
}

// describes reports whether d is the manifest of object.
// A cluster-scoped object matches whatever the default namespace.
func (d document) describes(object kube.Ref) bool {
	inNamespace := object.Namespace == "" || d.Namespace == object.Namespace
	return d.GroupKind() == object.GroupKind() && d.Name == object.Name && inNamespace
}

// changeIn returns the first change to d's object, if there is one.
func (d document) changeIn(changes []report.Change) (report.Change, bool) {
	for _, change := range changes {
		if d.describes(change.Object) {
			return change, true
		}
	}
	return report.Change{}, false
}

// documentOf returns the document that a finding points to.
// It prefers one that the command changed to one that it left.
func documentOf(f report.Finding, documents []document, changes []report.Change) (document, bool) {
	objects := []kube.Ref{f.Object}
	for _, object := range slices.Backward(f.Chain) {
		objects = append(objects, object)
	}
	var unchanged []document
	for _, object := range objects {
		i := slices.IndexFunc(documents, func(d document) bool { return d.describes(object) })
		if i < 0 {
			continue
		}
		if _, changed := documents[i].changeIn(changes); changed {
			return documents[i], true
		}
		unchanged = append(unchanged, documents[i])
	}
	if len(unchanged) == 0 {
		return document{}, false
	}
	return unchanged[0], true
}

// documents returns the objects of a file. It stops at what is not YAML, such as JSON objects one after the other.
func (f File) documents(namespace string) (all []document) {
	if info, err := os.Stat(f.Name); f.text == nil || err != nil || !info.Mode().IsRegular() {
		return nil
	}
	decoder := yaml.NewDecoder(NewTextReader(f.text))
	for {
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

// child returns the value of a key, or an empty node if there is no such key.
func child(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; mapping.Kind == yaml.MappingNode && i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	return &yaml.Node{}
}

// lineOf returns the line of the innermost node that holds all the changed fields.
// Changed metadata counts only if nothing else has changed.
func lineOf(node *yaml.Node, fields []string) int {
	outsideMetadata := kube.Filter(fields, func(field string) bool { return !strings.HasPrefix(field, "metadata.") })
	if len(outsideMetadata) > 0 {
		fields = outsideMetadata
	}
	if len(fields) == 0 {
		return node.Line
	}
	return descend(node, node.Line, "", fields)
}

// descend is lineOf for the node that stands on line and has that path.
func descend(node *yaml.Node, line int, path string, fields []string) int {
	for i, inner := range node.Content {
		innerPath, innerLine := path+"["+strconv.Itoa(i)+"]", inner.Line
		if node.Kind == yaml.MappingNode {
			if i%2 == 0 {
				continue
			}
			key := node.Content[i-1]
			innerPath, innerLine = strings.TrimPrefix(path+"."+key.Value, "."), key.Line
		}
		isOutside := func(field string) bool {
			isBelow := strings.HasPrefix(field, innerPath+".") || strings.HasPrefix(field, innerPath+"[")
			return field != innerPath && !isBelow
		}
		if !slices.ContainsFunc(fields, isOutside) {
			return descend(inner, innerLine, innerPath, fields)
		}
	}
	return line
}
