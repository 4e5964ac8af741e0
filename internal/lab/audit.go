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

// Request is an entry of a lab's audit log.
type Request struct {
	At   time.Time `json:"at"`
	User string    `json:"user"`
	// As is the user whom it impersonated.
	As     string `json:"as,omitempty"`
	Verb   string `json:"verb"`
	Object string `json:"object"`
	DryRun bool   `json:"dryRun,omitempty"`
	Code   int32  `json:"code"`
	Agent  string `json:"userAgent,omitempty"`
	// Ref is Object in its parts, or nil if that is no resource.
	Ref *auditv1.ObjectReference `json:"-"`
}

// Audit returns the requests in the audit log, which outlasts a crash. Unless all
// is set, it leaves out those of the twin's own parts, and those that name no resource.
func (l Lab) Audit(all bool) (Requests, error) {
	requests, err := ReadAudit(l.file(auditFile), all)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, cmp.Or(l.Check(), err)
	}
	return requests, err
}

// ReadAudit is Audit for the log of any API server.
func ReadAudit(name string, all bool) (Requests, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // it was only read
	requests, seen := Requests{}, sets.New[types.UID]()
	for decoder := json.NewDecoder(file); ; {
		var e auditv1.Event
		if err := decoder.Decode(&e); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) { // the last may be half written
			return requests, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name(), err)
		}
		// A watch or an exec is there twice: as it starts, and as it ends.
		if !seen.Has(e.AuditID) && (all || e.ObjectRef != nil && !slices.Contains(e.User.Groups, kube.TwinGroup)) {
			requests = append(requests, requestOf(e))
		}
		seen.Insert(e.AuditID)
	}
}

func requestOf(e auditv1.Event) Request {
	object, query, _ := strings.Cut(e.RequestURI, "?")
	if o := e.ObjectRef; o != nil {
		if o.Resource == "namespaces" { // one counts as being in itself
			o.Namespace = ""
		}
		object = strings.TrimSpace(path.Join(o.Resource, o.Subresource) + " " + path.Join(o.Namespace, o.Name))
	}
	body := ptr.Deref(e.RequestObject, runtime.Unknown{}).Raw
	return Request{
		At: e.RequestReceivedTimestamp.Time, User: cmp.Or(e.User.Username, "(not authenticated)"), As: ptr.Deref(e.ImpersonatedUser, authenticationv1.UserInfo{}).Username,
		Agent: e.UserAgent, Ref: e.ObjectRef,
		Verb: e.Verb, Object: object, DryRun: strings.Contains(query, "dryRun=") || bytes.Contains(body, []byte(`"dryRun"`)), Code: ptr.Deref(e.ResponseStatus, metav1.Status{}).Code,
	}
}
