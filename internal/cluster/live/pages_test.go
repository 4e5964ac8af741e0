package live

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// replyWithPage answers with the page that a request asks for of a list. Its tokens are the indexes of items.
func replyWithPage(w http.ResponseWriter, r *http.Request, count int, item func(i int) []byte) {
	from, _ := strconv.Atoi(r.URL.Query().Get("continue"))
	to := count
	if limit, _ := strconv.Atoi(r.URL.Query().Get("limit")); limit > 0 {
		to = min(from+limit, count)
	}
	metadata := "{}"
	if to < count {
		metadata = fmt.Sprintf(`{"continue":"%d","remainingItemCount":%d}`, to, count-to)
	}
	fmt.Fprintf(w, `{"metadata":%s,"items":[`, metadata)
	for i := from; i < to; i++ {
		if i > from {
			fmt.Fprint(w, ",")
		}
		_, _ = w.Write(item(i))
	}
	fmt.Fprint(w, "]}")
}

func named(i int) []byte { return fmt.Appendf(nil, `{"metadata":{"name":"%d"}}`, i) }

func expire(w http.ResponseWriter, offeredToken string) {
	expired := apierrors.NewResourceExpired("the token is too old")
	expired.ErrStatus.Continue = offeredToken
	kube.ReplyError(w, expired)
}

func TestTroubleWithOnePage(t *testing.T) {
	const first, second, third, whole = "+500", "500+500", "1000+500", "+"
	fail := func(w http.ResponseWriter) { kube.ReplyError(w, apierrors.NewInternalError(errors.New("no leader"))) }
	cutOff := func(w http.ResponseWriter) { fmt.Fprint(w, `{"items":[{"metadata":{"name":"x"}},{"meta`) }
	offer := func(w http.ResponseWriter) { expire(w, "500") }
	for name, test := range map[string]struct {
		// The page gets the reply in its place so many times.
		page  string
		reply func(http.ResponseWriter)
		times int
		// want has the requests, each as its token and its limit.
		want   []string
		isRead bool
	}{
		"an offered token is used": {second, offer, 1, []string{first, second, second, third}, true},
		"an offered token expires": {second, offer, 2, []string{first, second, second, first, second, third}, true},
		"no token is offered": {
			second, func(w http.ResponseWriter) { expire(w, "") }, 100,
			[]string{first, second, first, second, first, second, whole}, true,
		},
		"the first page is cut off": {first, cutOff, 1, []string{first, first, second, third}, true},
		"the first page fails":      {first, fail, 1, []string{first}, false},
		"a later page fails":        {second, fail, 2, []string{first, second, second, second, third}, true},
		"a later page always fails": {
			second, fail, 100, []string{first, second, second, second, second, second}, false,
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			var asked []string
			var last Progress
			copied, err := Read(t.Context(), troubled(t, func(w http.ResponseWriter, r *http.Request) bool {
				if r.URL.Path != "/api/v1/pods" {
					return false
				}
				page := r.URL.Query().Get("continue") + "+" + r.URL.Query().Get("limit")
				asked = append(asked, page)
				if page == test.page && test.times > 0 {
					test.times--
					test.reply(w)
				} else {
					replyWithPage(w, r, pods, named)
				}
				return true
			}), Options{OnProgress: func(p Progress) { last = p }})
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			objects, _ := copied.Objects()
			isRead := len(kube.Filter(objects, func(o snapshot.Object) bool { return o.Type.Kind == "Pod" })) == pods
			hasGap := copied.Gaps.MayHide(kube.KindPod, "")
			if !slices.Equal(asked, test.want) || isRead != test.isRead || hasGap == isRead {
				t.Errorf("%s: asked for %q; the pods are read: %t; they have a gap: %t", name, asked, isRead, hasGap)
			}
			if last.Objects != len(objects) || last.Resource != "" || last.Kinds.Done != last.Kinds.Total {
				t.Errorf("%s: %d objects ended with %q", name, len(objects), last)
			}
		})
	}
}

func TestNoRequestIsRepeatedBeforeItsRetryAfter(t *testing.T) {
	inAWhile := func() string { return time.Now().Add(7 * time.Second).UTC().Format(http.TimeFormat) }
	for name, test := range map[string]struct {
		retryAfter func() string
		wait       time.Duration
	}{
		"more than ten waits":     {func() string { return "2" }, 2 * time.Second},
		"a wait past the timeout": {func() string { return "45" }, 45 * time.Second},
		"a date":                  {inAWhile, 6 * time.Second},
		"no header":               {func() string { return "" }, time.Second},
	} {
		for _, path := range []string{"/api/v1/pods", "/api/v1/nodes/a/proxy/configz"} {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				var throttled time.Time
				copied, err := Read(t.Context(), troubled(t, func(w http.ResponseWriter, r *http.Request) bool {
					if r.URL.Path != path {
						return false
					}
					if waited := time.Since(throttled); waited < test.wait {
						t.Errorf("%s: %s was asked for again after %s", name, path, waited)
					}
					if time.Since(began) > 2*time.Minute {
						return false
					}
					throttled = time.Now()
					w.Header().Set("Date", throttled.UTC().Format(http.TimeFormat))
					w.Header().Set("Retry-After", test.retryAfter())
					w.WriteHeader(http.StatusTooManyRequests)
					return true
				}), Options{Kubelets: true})
				if err != nil || copied.Gaps.MayHide(kube.KindPod, "") || len(copied.Kubelets) != 1 {
					t.Errorf("%s: throttling %s lost something: %v", name, path, err)
				}
			})
		}
	}
}

func TestALargeClusterIsReadPolitelyAndShowsProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const nodes = 1000
		var mu sync.Mutex
		var inFlight, mostInFlight int
		var lines []string
		began := time.Now()
		_, err := Read(t.Context(), troubled(t, func(w http.ResponseWriter, r *http.Request) bool {
			mu.Lock()
			inFlight++
			mostInFlight = max(mostInFlight, inFlight)
			mu.Unlock()
			time.Sleep(time.Millisecond)
			mu.Lock()
			inFlight--
			mu.Unlock()
			switch {
			case r.URL.Path == "/api/v1/pods":
				replyWithPage(w, r, pods, named)
			case r.URL.Path == "/api/v1/nodes":
				replyWithPage(w, r, nodes, named)
			case strings.HasSuffix(r.URL.Path, "/configz"):
				fmt.Fprint(w, `{"kubeletconfig":{}}`)
			default:
				return false
			}
			return true
		}), Options{Kubelets: true, OnProgress: func(p Progress) { lines = append(lines, p.String()) }})
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range []string{
			"read 0 of 5 kinds, 1000 objects; 1000 of 1200 pods",
			"read 5 of 5 kinds, 2200 objects",
			"read 2200 objects, and asked 1000 of 1000 kubelets",
		} {
			if !slices.Contains(lines, want) {
				t.Errorf("the progress never was %q; it began with %q", want, lines[:12])
			}
		}
		atFullRate := (nodes - burst) * time.Second / kubeletsPerSecond
		if took := time.Since(began); mostInFlight > maxParallelRequests || took < atFullRate || took > 2*atFullRate {
			t.Errorf("it took %s of virtual time, with up to %d requests at once", took, mostInFlight)
		}
	})
}
