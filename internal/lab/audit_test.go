package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kubedry/kubedry/internal/kube"
)

// auditLog has an exec that is logged twice, a controller's write, a request for no resource, a deletion that is a
// dry run, and an entry that is half written.
const auditLog = `
{"auditID": "1", "verb": "create", "user": {"username": "ann"},
 "objectRef": {"resource": "pods", "subresource": "exec", "namespace": "shop", "name": "web"}}
{"auditID": "1", "verb": "create", "user": {"username": "ann"},
 "objectRef": {"resource": "pods", "subresource": "exec", "namespace": "shop", "name": "web"}}
{"auditID": "2", "verb": "update", "user": {"username": "controller", "groups": ["` + kube.TwinGroup + `"]},
 "objectRef": {"resource": "nodes", "name": "worker-1"}}
{"auditID": "3", "verb": "get", "user": {}, "requestURI": "/version?timeout=5s"}
{"auditID": "4", "verb": "delete", "user": {"username": "ann"}, "requestObject": {"dryRun": ["All"]},
 "objectRef": {"resource": "namespaces", "namespace": "shop", "name": "shop"}}
{"auditID": "5", "verb": "del`

func TestReadAudit(t *testing.T) {
	path := filepath.Join(t.TempDir(), auditFile)
	check(t, os.WriteFile(path, []byte(auditLog), 0o600))
	const (
		exec     = "ann create pods/exec shop/web, dry run false"
		update   = "controller update nodes worker-1, dry run false"
		version  = "(not authenticated) get /version, dry run false"
		deletion = "ann delete namespaces shop, dry run true"
	)
	for all, want := range map[bool][]string{false: {exec, deletion}, true: {exec, update, version, deletion}} {
		requests, err := ReadAudit(path, all)
		check(t, err)
		var got []string
		for _, r := range requests {
			got = append(got, fmt.Sprintf("%s %s %s, dry run %t", r.User, r.Verb, r.Object, r.DryRun))
		}
		if !slices.Equal(got, want) {
			t.Errorf("all is %t:\n got %q\nwant %q", all, got, want)
		}
	}
}
