package operatorhost

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/runner"
)

func TestTheClockStandsStillWhileAProgramComputes(t *testing.T) {
	run(t, func(f *fixture) {
		f.launch("a")
		time.Sleep(time.Minute)
		f.locked(func() { f.busyPolls = 50 })
		stirred := time.Now()
		f.host.traffic.stir()
		time.Sleep(time.Hour)
		f.locked(func() {
			if len(f.busyAt) != 50 || !f.busyAt[49].Equal(stirred) {
				t.Errorf("it was stirred at %v, and at work at %v", stirred, slices.Compact(f.busyAt))
			}
		})
	})
}

func TestAnAnswerThatTakesClusterTimeComesDuringAWebhookCall(t *testing.T) {
	run(t, func(f *fixture) {
		f.launch("a")
		f.answer = func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(time.Millisecond)
			fmt.Fprint(w, "late")
		}
		defer f.host.traffic.beginCall(false)()
		if got := f.request("a", http.MethodGet, "/api/v1/configmaps").Body.String(); got != "late" {
			t.Errorf("got %q", got)
		}
	})
}

func TestTimeoutsOfTheWallClockAreDroppedAndAStartingCacheIsAwaited(t *testing.T) {
	run(t, func(f *fixture) {
		f.launch("a")
		tries := 0
		f.answer = func(w http.ResponseWriter, r *http.Request) {
			tries++
			if tries < 3 {
				w.WriteHeader(http.StatusTooManyRequests)
			}
			fmt.Fprint(w, r.URL.RawQuery)
		}
		got := f.request("a", http.MethodGet, "/apis/acme.test/v1/caches?watch=true&timeout=5m&timeoutSeconds=300")
		want := "timeoutSeconds=" + endlessWatch + "&watch=true"
		if got.Code != http.StatusOK || got.Body.String() != want {
			t.Errorf("got %d for %q", got.Code, got.Body)
		}
		if controls := f.activity().Controls; len(controls) != 1 || controls[0].Resource != "caches" {
			t.Errorf("it controls %v", controls)
		}
	})
}

func TestWhichExitsAreTheProgramsOwn(t *testing.T) {
	for name, test := range map[string]struct {
		news   runner.ProgramNews
		madeUp []string
		// reason is empty for an exit that the kubelet must be told of.
		reason string
	}{
		"a plain crash": {news: runner.ProgramNews{Output: []byte("panic: nil map")}},
		"after the outside": {
			news: runner.ProgramNews{Unanswered: []string{"sts.example"}}, reason: "reach sts.example",
		},
		"over a limit": {
			news: runner.ProgramNews{Exit: &runner.Exit{OverLimit: "memory"}}, reason: "limit on memory",
		},
		"in an init container": {
			news: runner.ProgramNews{Exit: &runner.Exit{Code: 1, InInit: true}}, reason: "init container",
		},
		"with a new placeholder":  {madeUp: []string{"Secret ops/new"}, reason: "what is in Secret ops/new"},
		"with an old placeholder": {madeUp: []string{"Secret ops/old"}},
		"a bad flag, and a new placeholder": {
			news: runner.ProgramNews{Output: []byte("unknown flag: --x\nUsage:\n")}, madeUp: []string{"Secret ops/new"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(f *fixture) {
				f.launch("old", "Secret ops/old")
				f.host.SourceLoaded()
				f.launch("new", test.madeUp...)
				if test.news.Exit == nil {
					test.news.Exit = &runner.Exit{Code: 1}
				}
				f.report(test.news)
				reason, isOwn := f.activity().GivenUp.Reason, test.reason == ""
				if !strings.Contains(reason, test.reason) || isOwn != (len(f.exits) == 1) || isOwn == (f.givenUp == 2) {
					t.Errorf("given up in %d pods for %q, with the exits %v", f.givenUp, reason, f.exits)
				}
			})
		})
	}
}

func TestAProgramThatEndsBeforeTheChangeMakesNewKeysAndStartsAgain(t *testing.T) {
	secret := func(name, key string) *corev1.Secret {
		meta := metav1.ObjectMeta{Namespace: "ops", Name: name}
		return &corev1.Secret{ObjectMeta: meta, Data: map[string][]byte{key: snapshot.Placeholder(key)}}
	}
	run(t, func(f *fixture) {
		f.launch("a")
		f.request("a", http.MethodGet, "/api/v1/namespaces/ops/secrets/ca")
		f.request("a", http.MethodGet, "/api/v1/namespaces/ops/secrets/login")
		f.report(runner.ProgramNews{Exit: &runner.Exit{Code: 1}})
		left, _ := f.client.CoreV1().Secrets("ops").List(f.Context(), metav1.ListOptions{})
		if len(f.started) != 2 || len(f.exits)+f.givenUp > 0 || len(left.Items) != 2 {
			t.Errorf("%d starts, the exits %v, and the Secrets %v", len(f.started), f.exits, left.Items)
		}
	}, secret("ca", "tls.key"), secret("unread", "tls.key"), secret("login", "password"))
}

func TestOnlyALeaseThatNoProgramHoldsIsFreed(t *testing.T) {
	const path = "/apis/coordination.k8s.io/v1/namespaces/ops/leases/leader"
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: "leader"},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("someone")},
	}
	run(t, func(f *fixture) {
		leases := f.client.CoordinationV1().Leases("ops")
		isFreedFor := func(pod string) bool {
			_, _ = leases.Update(f.Context(), lease, metav1.UpdateOptions{})
			f.request(pod, http.MethodGet, path)
			now, _ := leases.Get(f.Context(), "leader", metav1.GetOptions{})
			return *now.Spec.HolderIdentity == ""
		}
		leader := f.launch("leader")
		f.launch("follower")
		if !isFreedFor("leader") {
			t.Error("the Lease of the source's pod is kept")
		}
		f.request("leader", http.MethodPut, path)
		if isFreedFor("follower") {
			t.Error("a running leader has lost its Lease")
		}
		leader.cancel()
		time.Sleep(time.Millisecond)
		if !f.host.isStartingOrElecting() || !isFreedFor("follower") {
			t.Error("the follower is not waited for, or does not get the Lease")
		}
	}, lease)
}

func TestOnlyNewRefusalsThatLastAreReported(t *testing.T) {
	run(t, func(f *fixture) {
		old := f.launch("old")
		get := func(pod, resource string, code int) {
			f.answer = func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(code)
				status := metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Message: resource}
				_ = json.NewEncoder(w).Encode(status)
			}
			f.request(pod, http.MethodGet, "/api/v1/"+resource)
		}
		get("old", "nodes", http.StatusForbidden)
		get("old", "pods", http.StatusOK)
		f.host.SourceLoaded()
		f.launch("new")
		get("old", "services", http.StatusForbidden)
		old.Terminate()
		get("new", "nodes", http.StatusForbidden)
		get("new", "secrets", http.StatusForbidden)
		get("new", "secrets", http.StatusOK)
		get("new", "configmaps", http.StatusNotFound)
		get("new", "pods", http.StatusForbidden)
		if got := f.activity().Refusals; len(got) != 1 || got[0].Message != "pods" || !got[0].WasAllowed {
			t.Errorf("got %+v", got)
		}
	})
}

func TestAWebhookThatNeedsTheOutsideIsLeftToTheStandIn(t *testing.T) {
	denial := []byte(`{"response": {"allowed": false, "status": {"message": "no signature"}}}`)
	for name, test := range map[string]struct {
		answer      runner.Answer
		pod         string
		isAnswered  bool
		obstacle    string
		failsToCall bool
	}{
		"a denial":              {answer: runner.Answer{Status: 200, Body: denial}, pod: "a", isAnswered: true},
		"a pod with no program": {pod: "other"},
		"a closed port":         {answer: runner.Answer{Error: "refused", Refused: true}, pod: "a", failsToCall: true},
		"no answer":             {answer: runner.Answer{Error: "timeout"}, pod: "a", obstacle: "timeout"},
		"a denial for want of a registry": {
			answer: runner.Answer{Status: 200, Body: denial, Unanswered: []string{"registry.example"}},
			pod:    "a", obstacle: "no signature",
		},
	} {
		run(t, func(f *fixture) {
			f.launch("a")
			f.callAnswer = test.answer
			target := &corev1.ObjectReference{Namespace: "ops", Name: test.pod}
			backends := []kube.Backend{{Endpoint: discoveryv1.Endpoint{TargetRef: target}, Port: 9443}}
			request := httptest.NewRequest(http.MethodPost, "/validate", nil)
			response, err := f.host.CallWebhook(backends, request, denial)
			failsToCall := err != nil && !errors.Is(err, ErrNotAnswered)
			obstacle := f.activity().WebhookFailed.Message
			if (response != nil) != test.isAnswered || failsToCall != test.failsToCall || obstacle != test.obstacle {
				t.Errorf("%s: got %v, %v, and the obstacle %q", name, response, err, obstacle)
			}
		})
	}
}
