package program

import (
	"strings"
	"testing"
)

func TestConnectionFlagsAreRefused(t *testing.T) {
	for line, refused := range map[string]bool{
		"helm upgrade --kube-context prod":           true,
		"helm upgrade --kube-apiserver=https://x":    true,
		"true && kubectl --kubeconfig=/x get pods":   true,
		"kubectl -s https://x get pods":              true,
		"KUBECONFIG=/x kubectl get pods":             true,
		"kubectl get pods --context":                 true,
		"kubectl apply --server-side -f x":           false,
		"helm upgrade --set cluster=a,context=b":     false,
		"helm template -s templates/a --cluster-foo": false,
		"cat $KUBECONFIG":                            false,
	} {
		for _, args := range [][]string{{"sh", "-c", line}, append([]string{"env"}, strings.Fields(line)...)} {
			if _, err := New(args); (err != nil) != refused {
				t.Errorf("%q gives %v", args, err)
			}
		}
	}
}
