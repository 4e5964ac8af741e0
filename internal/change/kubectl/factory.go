package kubectl

import (
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/serializer/json"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/kubernetes/scheme"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/util/openapi"
	"k8s.io/kubectl/pkg/validation"
)

func newFactory(getter genericclioptions.RESTClientGetter) cmdutil.Factory {
	return cmdutil.NewFactory(cmdutil.NewMatchVersionFlags(getter))
}

func newTwinFactory(getter genericclioptions.RESTClientGetter) cmdutil.Factory {
	return twinFactory{newFactory(getter)}
}

// twinFactory keeps kubectl apply from reading the OpenAPI v2 document to make a patch. It would do so for each kind
// that has no strategic merge in v3, such as a custom resource. A twin's v2 never says otherwise, and with large CRDs
// takes over a second to build. Validation still reads it. See patchSimple in k8s.io/kubectl/pkg/cmd/apply/patcher.go.
type twinFactory struct{ cmdutil.Factory }

func (twinFactory) OpenAPISchema() (openapi.Resources, error) {
	return nil, errors.New("a twin's OpenAPI v3 documents have all its kinds")
}

// Validator leaves built-in kinds to the API server. kubectl would do the same, but only after it has read in
// an OpenAPI document that the server validates them, as a twin's always does.
func (f twinFactory) Validator(directive string) (validation.Schema, error) {
	upstream, err := f.Factory.Validator(directive)
	return exceptBuiltInKinds{upstream}, err
}

type exceptBuiltInKinds struct{ validation.Schema }

func (s exceptBuiltInKinds) ValidateBytes(data []byte) error {
	kind, err := json.DefaultMetaFactory.Interpret(data)
	if err == nil && scheme.Scheme.Recognizes(*kind) && !strings.HasSuffix(kind.Kind, "List") {
		return nil
	}
	return s.Schema.ValidateBytes(data)
}
