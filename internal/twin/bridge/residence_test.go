package bridge

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"testing"
)

// The server would end a watch after an hour at most, which a warp soon reaches.
func TestWatchWithNoTimeoutGetsNone(t *testing.T) {
	var asked url.Values
	new(Residence).serveAPI(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/pods?watch=1&timeout=5s", nil), http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		asked = r.URL.Query()
	}))
	if seconds, _ := strconv.Atoi(asked.Get("timeoutSeconds")); asked.Has("timeout") || seconds < 10*365*24*3600 {
		t.Errorf("the server was asked with %v", asked)
	}
}
