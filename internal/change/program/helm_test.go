package program

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubedry/kubedry/internal/kube"
)

func TestOnlyHelmWithoutAPipeIsRepeatable(t *testing.T) {
	dir := t.TempDir()
	pipe := filepath.Join(dir, "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]bool{
		"helm upgrade web " + dir + " -f -":     true,
		"helm upgrade web . --values=a," + pipe: false,
		"sh -c helm":                            false,
	} {
		if got := (&Program{args: strings.Fields(line)}).IsRepeatable(); got != want {
			t.Errorf("%s: repeatable is %v", line, got)
		}
	}
}

func TestHelmTimeout(t *testing.T) {
	for script, want := range map[string]time.Duration{
		"helm upgrade a b --timeout 10m":                        10 * time.Minute,
		"kubectl wait --timeout 1s; /bin/helm upgrade a b":      5 * time.Minute,
		"helm install a b --timeout=1h && helm rollback a":      time.Hour,
		"helm upgrade a b \\\n --timeout '90s' | tee $LOG":      90 * time.Second,
		"helm upgrade a b --timeout $LIMIT; helm uninstall a":   0,
		"helm upgrade a b $FLAGS":                               0,
		"./deploy.sh --timeout 1s && helmfile sync --timeout 1": 0,
	} {
		if got := helmTimeout([]string{"sh", "-c", script}); got != want {
			t.Errorf("%q gives %s, want %s", script, got, want)
		}
	}
	if got := helmTimeout([]string{"helm3", "upgrade", "--set", "a=$b;c", "--timeout", "2m"}); got != 2*time.Minute {
		t.Errorf("a command of Helm itself gives %s", got)
	}
}

func TestHelmWaitTimesOutUntilHelmGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var last *http.Request
		h := &helmWait{timeout: time.Minute, next: kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
			last = r
			return kube.JSONResponse(r, http.StatusOK, "passed")
		})}
		want := func(agent, method, path, text string) {
			t.Helper()
			req := httptest.NewRequest(method, path, nil)
			req.Header.Set("User-Agent", agent)
			response, err := h.RoundTrip(req)
			if err != nil {
				t.Fatal(err)
			}
			if body, _ := io.ReadAll(response.Body); !strings.Contains(string(body), text) {
				t.Errorf("%s %s gives %s, want %q", method, path, body, text)
			}
		}
		wantState := func(wantWaiting, wantOverdue bool) {
			t.Helper()
			if waiting, overdue := h.state(); waiting != wantWaiting || overdue != wantOverdue {
				t.Errorf("waiting is %t, and overdue is %t", waiting, overdue)
			}
		}
		const helm, jobs = "Helm/4.2", "/apis/batch/v1/namespaces/a/jobs"
		want(helm, "GET", jobs, "passed")
		wantState(false, false)
		want(helm, "POST", jobs, "passed")
		want(helm, "GET", jobs+"?watch=true", "passed")
		wantState(true, false)
		time.Sleep(time.Minute)
		wantState(true, true)

		h.timeOut()
		if last.Context().Err() == nil {
			t.Error("the watch is still open")
		}
		want(helm, "GET", jobs, `"message":"timed out after 1m0s of cluster time","reason":"Forbidden"`)
		want(helm, "GET", jobs+"?watch=true&fieldSelector=metadata.name=hook", `"type":"Failed"`)
		want("kubectl", "GET", jobs, "passed")
		want(helm, "GET", "/api/v1/namespaces/a/secrets?labelSelector=owner=helm", "passed")
		want(helm, "GET", jobs, "passed")
		wantState(false, false)
	})
}

func TestProxyWantsItsTokenAndDropsIt(t *testing.T) {
	var passed []string
	transport := kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		passed = append(passed, r.URL.String()+r.Header.Get("Authorization"))
		return kube.JSONResponse(r, http.StatusOK, "")
	})
	proxy := proxyTo(httptest.NewRequest(http.MethodGet, "https://cluster.invalid", nil).URL, transport, "right")
	for _, header := range []string{"", "Bearer wrong", "Bearer right"} {
		req := httptest.NewRequest(http.MethodGet, "/version", nil)
		req.Header.Set("Authorization", header)
		proxy.ServeHTTP(httptest.NewRecorder(), req)
	}
	if len(passed) != 1 || passed[0] != "https://cluster.invalid/version" {
		t.Errorf("the proxy has passed on %q", passed)
	}
}
