package kubelet

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestContainerLogs(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.runPod("web",
			`containers: [{name: c, image: "app:1", command: [sh, -c, "echo a; sleep 20; echo b; sleep 1d"]}]`)
		c.createPod("no-image", `containers: [{name: c, image: "absent:1"}]`)
		c.sleep(25 * time.Second)
		routes := c.fleet.kubelet(testNode).routes()
		for _, test := range []struct {
			path   string
			status int
			body   string
		}{
			{"web/c", http.StatusOK, "a\nb\n"},
			{"web/c?tailLines=1", http.StatusOK, "b\n"},
			{"web/c?sinceSeconds=10", http.StatusOK, "b\n"},
			{"web/c?limitBytes=1", http.StatusOK, "a"},
			{"web/c?previous=true", http.StatusBadRequest, `previous terminated container "c" in pod "web" not found`},
			{"web/other", http.StatusBadRequest, `container "other" in pod "web" is not available`},
			{"no-image/c", http.StatusBadRequest, `container "c" in pod "no-image" is waiting to start: `},
			{"absent/c", http.StatusNotFound, "pod does not exist"},
		} {
			response := httptest.NewRecorder()
			routes.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/containerLogs/default/"+test.path, nil))
			body := response.Body.String()
			matches := body == test.body || test.status != http.StatusOK && strings.HasPrefix(body, test.body)
			if response.Code != test.status || !matches {
				c.Errorf("%s: got %d %q, want %d %q", test.path, response.Code, body, test.status, test.body)
			}
		}
	})
}
