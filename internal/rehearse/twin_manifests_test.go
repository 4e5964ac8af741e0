package rehearse

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/validation"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
)

func TestLargeObjectsOfOneNameStayInOrder(t *testing.T) {
	large := strings.Repeat("x", validation.TotalAnnotationSizeLimitB)
	configMap := func(name, value string) string {
		return "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}, data: {key: '" + value + "'}}\n"
	}
	decode := func(name, text string) manifest.File {
		file, err := manifest.Decode(name, []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return file
	}
	describe := func(files []manifest.File) string {
		var words []string
		for _, file := range files {
			for _, object := range file.Objects {
				words = append(words, file.Name+":"+object.GetName())
			}
		}
		return strings.Join(words, " ")
	}

	groups, small := splitBySize([]manifest.File{
		decode("one", configMap("a", large)+configMap("b", "")+configMap("c", large)),
		decode("two", configMap("a", large)+configMap("d", "")),
	})
	var got []string
	for _, files := range append(groups, small) {
		got = append(got, describe(files))
	}
	if want := []string{"one:a two:a", "one:c", "one:b two:d"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
