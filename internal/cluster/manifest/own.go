package manifest

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/report"
)

// DecodeKubedryFile reads one of kubedry's own files, of a kind. An unknown field is an error, since a misspelt one would silently change the verdict.
func DecodeKubedryFile[T any](data []byte, kind string) (file T, err error) {
	var found metav1.TypeMeta
	if err := CheckOneDocument(data); err != nil {
		return file, err
	}
	if err := cmp.Or(yaml.UnmarshalStrict(data, &file), yaml.Unmarshal(data, &found)); err != nil {
		return file, err
	}
	if found.APIVersion != report.APIVersion || found.Kind != kind {
		return file, fmt.Errorf("want apiVersion %s and kind %s, found %q and %q", report.APIVersion, kind, found.APIVersion, found.Kind)
	}
	return file, nil
}

// CheckOneDocument refuses several, of which a decoder would read only the first, and one whose aliases are past the limit.
func CheckOneDocument(data []byte) error {
	if err := CheckAliases(data); err != nil {
		return err
	}
	if documents, err := Decode("", data); err == nil && len(documents.Objects) > 1 {
		return fmt.Errorf("want one document, found %d", len(documents.Objects))
	}
	return nil
}
