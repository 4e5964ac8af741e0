package fault

import (
	"errors"

	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
)

// Parse reads a fault file. Its error names every field that is wrong.
func Parse(data []byte) (Fault, error) {
	if err := manifest.CheckOneDocument(data); err != nil {
		return Fault{}, err
	}
	text, err := yaml.YAMLToJSONStrict(data)
	if err != nil {
		return Fault{}, err
	}
	var f Fault
	unknownFields, err := kjson.UnmarshalStrict(text, &f)
	if err != nil {
		return Fault{}, err
	}
	if len(unknownFields) > 0 {
		return Fault{}, errors.Join(unknownFields...)
	}
	var v validator
	v.fault(f)
	return f, errors.Join(v.problems...)
}
