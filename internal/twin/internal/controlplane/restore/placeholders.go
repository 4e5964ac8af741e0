package controlplane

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

// largestBody is more than the API server accepts.
const largestBody = 4 << 20

var requestInfo = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// withPlaceholders serves a copy whose credentials were masked when it was saved. Where a request writes a credential that one of
// the copy's placeholders stands for, it puts that placeholder in. So an unchanged manifest changes nothing, and a new password does.
//
// Admission would be too late for this: server-side apply has looked for conflicts, and given fields their managers, by then.
func withPlaceholders(next http.Handler, placeholders *credential.Placeholders) http.Handler {
	if placeholders == nil || placeholders.Empty() {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if mayWriteCredentials(r) {
			r = r.Clone(r.Context())
			putPlaceholders(r, placeholders)
		}
		next.ServeHTTP(w, r)
	})
}

func mayWriteCredentials(r *http.Request) bool {
	if name, inProcess := r.Context().Value(caller{}).(string); inProcess && name != adminName {
		return false // controllers and kubelets only pass on what they have read
	}
	info, err := requestInfo.NewRequestInfo(r)
	return err == nil && slices.Contains([]string{"create", "update", "patch"}, info.Verb) &&
		(info.Subresource == "" || info.Subresource == "ephemeralcontainers") && (info.APIGroup != "" || info.Resource != secrets.Resource)
}

// putPlaceholders alters the body of r. One that it cannot read is left for the API server to refuse.
func putPlaceholders(r *http.Request, placeholders *credential.Placeholders) {
	body, err := io.ReadAll(io.LimitReader(r.Body, largestBody))
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body), r.Body))
	if err != nil || len(body) == largestBody {
		return
	}
	contentType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	document, err := asJSON(body, contentType)
	if err != nil {
		return
	}
	replaced := credential.ReplaceInJSON(document, func(found credential.Found) string { return placeholders.Recognise(found.Value) })
	if bytes.Equal(replaced, document) {
		return
	}
	if contentType == runtime.ContentTypeProtobuf {
		r.Header.Set("Content-Type", runtime.ContentTypeJSON)
	}
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(replaced)), int64(len(replaced))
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
