package kubectl

import (
	"errors"

	"k8s.io/cli-runtime/pkg/genericclioptions"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/util/openapi"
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
