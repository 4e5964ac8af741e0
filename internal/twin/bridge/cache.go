package bridge

import "net/http"

// longAgo is an Expires header that is in the past on every clock.
const longAgo = "Thu, 01 Jan 1970 00:00:00 GMT"

// expireAtOnce makes clients ask again before they reuse a response, unless it says when it expires.
//
// The Date header is on the twin's clock, which is how a client learns the cluster's time.
// The HTTP cache of kubectl and Helm measures a response's age from that header, so one that is
// dated in the future counts as fresh. Discovery would then miss new CRDs until the wall clock had caught up.
func expireAtOnce(header http.Header) {
	if header.Get("Expires") == "" {
		header.Set("Expires", longAgo)
	}
}
