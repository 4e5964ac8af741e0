package fault

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/jsonpath"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/report"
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

