package restore

import (
	"bytes"
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/credential"
)

// maxBodySize is more than the API server accepts.
const maxBodySize = 4 << 20

var requestInfo = request.RequestInfoFactory{
	APIPrefixes:          sets.NewString("api", "apis"),
	GrouplessAPIPrefixes: sets.NewString("api"),
}

// WithPlaceholders wraps the API server of a copy whose credentials were masked when it was saved.
// Where a request writes a credential that one of the copy's placeholders stands for, the handler puts that
// placeholder in. So an unchanged manifest changes nothing, and a new password does.
// Admission would be too late for this: by then server-side apply has looked for conflicts and set managers.
//
// Requests for which isFromComponent is true are left alone, since controllers and kubelets only write what they read.
func WithPlaceholders(
	next http.Handler, placeholders *credential.Placeholders, isFromComponent func(*http.Request) bool,
) http.Handler {
	if placeholders == nil || placeholders.Empty() {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !isFromComponent(r) && mayWriteMaskedValues(r) {
			r = r.Clone(r.Context())
			putPlaceholders(r, placeholders)
		}
		next.ServeHTTP(w, r)
	})
}

// mayWriteMaskedValues reports whether r writes the spec or the metadata of anything but a Secret.
func mayWriteMaskedValues(r *http.Request) bool {
	info, err := requestInfo.NewRequestInfo(r)
	if err != nil {
		return false
	}
	isWrite := slices.Contains([]string{"create", "update", "patch"}, info.Verb)
	writesSpec := info.Subresource == "" || info.Subresource == "ephemeralcontainers"
	isSecret := info.APIGroup == secrets.Group && info.Resource == secrets.Resource
	return isWrite && writesSpec && !isSecret
}

// putPlaceholders alters the body of r. A body that it cannot read is left for the API server to refuse.
func putPlaceholders(r *http.Request, placeholders *credential.Placeholders) {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBodySize))
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body), r.Body))
	if err != nil || len(body) == maxBodySize {
		return
	}
	contentType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	document, err := asJSON(body, contentType)
	if err != nil {
		return
	}
	replaced := credential.ReplaceInJSON(document, func(found credential.Found) string {
		return placeholders.Recognise(found.Value)
	})
	if bytes.Equal(replaced, document) {
		return
	}
	if contentType == runtime.ContentTypeProtobuf {
		r.Header.Set("Content-Type", runtime.ContentTypeJSON)
	}
	r.Body = io.NopCloser(bytes.NewReader(replaced))
	r.ContentLength = int64(len(replaced))
}

func asJSON(body []byte, contentType string) ([]byte, error) {
	switch contentType {
	case runtime.ContentTypeProtobuf:
		object, _, err := legacyscheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
		if err != nil {
			return nil, err
		}
		return json.Marshal(object)
	case runtime.ContentTypeYAML, string(types.ApplyYAMLPatchType):
		return yaml.YAMLToJSON(body)
	}
	return body, nil
}
