package manifest

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/report"
)

// DecodeKubedryFile decodes one of kubedry's own files, which must be of the given kind. An unknown field is an error,
// since a misspelt one would silently change the verdict.
func DecodeKubedryFile[T any](data []byte, kind string) (T, error) {
	var file T
	if err := CheckOneDocument(data); err != nil {
		return file, err
	}
	if err := yaml.UnmarshalStrict(data, &file); err != nil {
		return file, nameBadField[T](data, err)
	}
	var found metav1.TypeMeta
	if err := yaml.Unmarshal(data, &found); err != nil {
		return file, err
	}
	if found.APIVersion != report.APIVersion || found.Kind != kind {
		return file, fmt.Errorf("want apiVersion %s and kind %s, found %q and %q",
			report.APIVersion, kind, found.APIVersion, found.Kind)
	}
	return file, nil
}

// CheckOneDocument refuses YAML with several documents, of which a decoder would read only the first.
// It also refuses YAML whose aliases exceed the limit.
func CheckOneDocument(data []byte) error {
	if err := CheckAliases(data); err != nil {
		return err
	}
	if documents, err := Decode("", data); err == nil && len(documents.Objects) > 1 {
		return fmt.Errorf("want one document, found %d", len(documents.Objects))
	}
	return nil
}
