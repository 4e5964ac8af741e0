package bridge

import (
	"crypto/subtle"
	"net/http"
	"strconv"
)

// requireToken passes on the requests that have the bearer token, and refuses all others.
func requireToken(token string, next http.Handler) http.Handler {
	want := []byte("Bearer " + token)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), want) != 1 {
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func isWatch(r *http.Request) bool {
	watch, _ := strconv.ParseBool(r.URL.Query().Get("watch"))
	return watch
}

// isStream reports whether a request is for exec, attach, port-forward or logs --follow.
func isStream(r *http.Request) bool {
	follow, _ := strconv.ParseBool(r.URL.Query().Get("follow"))
	return follow || r.Header.Get("Upgrade") != ""
}

// longAgo is an Expires header that is in the past on every clock.
const longAgo = "Thu, 01 Jan 1970 00:00:00 GMT"

// expireAtOnce makes clients ask again before they reuse a response, unless the response says when it expires.
//
// The Date header is on the twin's clock, which is how a client learns the cluster's time. The HTTP cache of kubectl
// and Helm (k8s.io/client-go/third_party/forked/httpcache/httpcache.go) measures a response's age from that header,
// so a response that is dated in the future counts as fresh. Discovery would then miss new CRDs until the wall clock
// had caught up.
func expireAtOnce(header http.Header) {
	if header.Get("Expires") == "" {
		header.Set("Expires", longAgo)
	}
}
