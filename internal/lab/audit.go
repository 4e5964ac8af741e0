package lab

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/kube"
)

// Request is an entry of an API server's audit log.
type Request struct {
	At   time.Time `json:"at"`
	User string    `json:"user"`
	// As is the user whom User impersonated.
	As   string `json:"as,omitempty"`
	Verb string `json:"verb"`
	// Object is as in "pods/exec shop/web-1", or the request's path if it names no resource.
	Object string `json:"object"`
	DryRun bool   `json:"dryRun,omitempty"`
	// Code is the HTTP status of the response.
	Code  int32  `json:"code"`
	Agent string `json:"userAgent,omitempty"`
	// Ref is Object in its parts, or nil if the request names no resource.
	Ref *auditv1.ObjectReference `json:"-"`
}

// Requests is entries of an audit log, in its order.
type Requests []Request

// Audit returns the requests in the lab's audit log, which outlasts a crash. Unless all is set, it leaves out the
// requests of the twin's own components, and those that name no resource.
func (l Lab) Audit(all bool) (Requests, error) {
	requests, err := ReadAudit(l.file(auditFile), all)
	if errors.Is(err, fs.ErrNotExist) {
		if notRunning := l.Check(); notRunning != nil {
			return nil, notRunning
		}
	}
	return requests, err
}

// ReadAudit is Audit for the log file of any API server.
func ReadAudit(name string, all bool) (Requests, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // it was only read
	requests := Requests{}
	seen := sets.New[types.UID]() // a watch or an exec is in the log twice: as it starts, and as it ends
	decoder := json.NewDecoder(file)
	for {
		var event auditv1.Event
		err := decoder.Decode(&event)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) { // the last entry may be half written
			return requests, nil
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		ofUser := event.ObjectRef != nil && !slices.Contains(event.User.Groups, kube.TwinGroup)
		if !seen.Has(event.AuditID) && (all || ofUser) {
			requests = append(requests, requestOf(event))
		}
		seen.Insert(event.AuditID)
	}
}

func requestOf(event auditv1.Event) Request {
	urlPath, query, _ := strings.Cut(event.RequestURI, "?")
	body := ptr.Deref(event.RequestObject, runtime.Unknown{}).Raw
	request := Request{
		At:     event.RequestReceivedTimestamp.Time,
		User:   cmp.Or(event.User.Username, "(not authenticated)"),
		As:     ptr.Deref(event.ImpersonatedUser, authenticationv1.UserInfo{}).Username,
		Verb:   event.Verb,
		Object: urlPath,
		DryRun: strings.Contains(query, "dryRun=") || bytes.Contains(body, []byte(`"dryRun"`)),
		Code:   ptr.Deref(event.ResponseStatus, metav1.Status{}).Code,
		Agent:  event.UserAgent,
		Ref:    event.ObjectRef,
	}
	if ref := event.ObjectRef; ref != nil {
		// k8s.io/apiserver/pkg/endpoints/request/requestinfo.go has a Namespace be in itself.
		if ref.Resource == "namespaces" {
			ref.Namespace = ""
		}
		resource := path.Join(ref.Resource, ref.Subresource)
		request.Object = strings.TrimSpace(resource + " " + path.Join(ref.Namespace, ref.Name))
	}
	return request
}
