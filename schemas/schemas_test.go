// Package schemas generates the JSON Schemas in this directory from the types, and holds them to the files that they describe.
package schemas

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	generator "github.com/invopop/jsonschema"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/cli"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/render"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin/assumptions"
)

var update = flag.Bool("update", false, "rewrite the schemas")

var kinds = []struct {
	name, kind string
	value      any
	// output is set on what kubedry writes, to which later releases may add fields.
	output bool
	// valid has globs of files that must pass.
	valid []string
}{
	{"report", "Report", report.Report{}, true, nil}, // the script tests check every report that they get
	{"sweep", report.SweepKind, report.Sweep{}, true, nil},
	{"change", "Change", report.Shipment{}, true, []string{"../internal/ship/history/testdata/*/*/*/record.json"}},
	{"assumptions", "Assumptions", assumptions.File{}, false, []string{"../examples/assumptions.yaml", "../e2e/testdata/fixtures/*.assumptions"}},
	{"config", "Config", cli.ConfigFile{}, false, []string{"../examples/pipeline/kubedry.yaml"}},
	{"fault", "Fault", fault.Fault{}, false, []string{"../examples/fault.yaml", "../internal/change/fault/catalogue/*.yaml"}},
}

func enum[T ~string](all ...T) *generator.Schema {
	schema := &generator.Schema{Type: "string"}
	for _, value := range all {
		schema.Enum = append(schema.Enum, value)
	}
	return schema
}

// special describes the types whose JSON is not what their fields suggest.
func special(t reflect.Type) *generator.Schema {
	switch t {
	case reflect.TypeFor[report.Duration](), reflect.TypeFor[metav1.Duration]():
		return &generator.Schema{Type: "string", Pattern: `^(0|((\d+\.?\d*|\.\d+)(ns|us|µs|ms|s|m|h))+)$`}
	case reflect.TypeFor[resource.Quantity]():
		return &generator.Schema{OneOf: []*generator.Schema{{Type: "string"}, {Type: "number"}}}
	case reflect.TypeFor[report.Code]():
		return enum(report.Codes...)
	case reflect.TypeFor[report.Verdict]():
		return enum(report.Safe, report.Unsafe, report.Unknown)
	case reflect.TypeFor[report.Severity]():
		return enum(report.Error, report.Warning)
	case reflect.TypeFor[report.Action]():
		return enum(report.Created, report.Updated, report.Deleted, report.Evicted)
	case reflect.TypeFor[report.Stage]():
		return enum(report.Stages...)
	case reflect.TypeFor[fault.Area]():
		return enum(fault.Areas...)
	}
	return nil
}

// publishedName keeps the names of definitions that users' generated code may have.
func publishedName(t reflect.Type) string {
	if t == reflect.TypeFor[kube.Ref]() {
		return "Object"
	}
	return t.Name()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSchemasAreUpToDate(t *testing.T) {
	t.Chdir("..")
	for _, k := range kinds {
		reflector := generator.Reflector{Anonymous: true, ExpandedStruct: true, AllowAdditionalProperties: k.output, Mapper: special}
		for _, dir := range []string{"kube", "report", "twin/assumptions", "cli", "change/fault"} {
			must(t, reflector.AddGoComments("github.com/kubedry/kubedry", "internal/"+dir))
		}
		schema := reflector.Reflect(k.value)
		schema.Title = "kubedry " + k.kind
		schema.Properties.Value("apiVersion").Const, schema.Properties.Value("kind").Const = report.APIVersion, k.kind
		var want bytes.Buffer
		must(t, render.WriteJSON(&want, schema))
		name := "schemas/" + k.name + ".json"
		if *update {
			must(t, os.WriteFile(name, want.Bytes(), 0o644))
		}
		if have, _ := os.ReadFile(name); !bytes.Equal(have, want.Bytes()) {
			t.Errorf("%s is out of date; run: go test ./schemas -update", name)
		}
	}
}

func validate(t *testing.T, name string, text []byte) error {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile(name + ".json")
	must(t, err)
	var value json.RawMessage
	must(t, yaml.Unmarshal(text, &value))
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(value))
	must(t, err)
	return schema.Validate(document)
}

func TestKnownFilesPass(t *testing.T) {
	for _, k := range kinds {
		for _, glob := range k.valid {
			names, _ := filepath.Glob(glob)
			if len(names) == 0 {
				t.Errorf("nothing matches %s", glob)
			}
			for _, name := range names {
				text, err := os.ReadFile(name)
				must(t, err)
				if err := validate(t, k.name, text); err != nil {
					t.Errorf("%s: %v", name, err)
				}
			}
		}
	}
}

func TestMistakesFail(t *testing.T) {
	for _, c := range [][2]string{
		{"assumptions", "{apiVersion: kubedry/v1, kind: Assumptions, images: [{match: a, mising: true}]}"},
		{"assumptions", "{apiVersion: kubedry/v1, kind: Assumptions, images: [{match: a, startup: soon}]}"},
		{"assumptions", "{apiVersion: kubedry/v1, kind: Config}"},
		{"config", "{apiVersion: kubedry/v1, kind: Config, accept: [{code: Outage}]}"},
		{"config", "{apiVersion: kubedry/v1, kind: Config, accept: [{code: Outrage, reason: a}]}"},
		{"fault", "{apiVersion: kubedry/v1, kind: Fault, name: a}"},
	} {
		if validate(t, c[0], []byte(c[1])) == nil {
			t.Errorf("%s passes", c[1])
		}
	}
}
