package bridge

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubedry/kubedry/internal/memnet"
)

const testToken = "right"

// fixture is a bridge with both ports, and a client on the wall clock. It must be made outside synctest.Test.
type fixture struct {
	*Bridge
	apiURL, controlURL string
	client             *http.Client
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	// This server only lends its certificate, and a client that trusts it.
	lender := httptest.NewTLSServer(nil)
	t.Cleanup(lender.Close)
	listen := func() (net.Listener, string) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		return listener, "https://" + listener.Addr().String()
	}
	f := &fixture{client: lender.Client()}
	ports := Ports{Certificate: lender.TLS.Certificates[0], Token: testToken, Tick: time.Millisecond}
	ports.API, f.apiURL = listen()
	ports.Control, f.controlURL = listen()
	f.Bridge = New(ports)
	return f
}

// open sends a request and leaves the response unread. It must be called outside the twin's clock.
func (f *fixture) open(url, token string) (*http.Response, error) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	return f.client.Do(request)
}

// get returns the body of a response, or the text of an error. It must be called outside the twin's clock.
func (f *fixture) get(url, token string) string {
	response, err := f.open(url, token)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close() //nolint:errcheck // it was only read
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err.Error()
	}
	return string(body)
}

// getInCallOut is get from the twin's clock.
func (f *fixture) getInCallOut(url, token string) (body string) {
	f.CallOut(func() { body = f.get(url, token) })
	return body
}

// stop closes the bridge, and lets its goroutines on the twin's clock end.
func (f *fixture) stop() {
	f.Close()
	time.Sleep(time.Minute)
}

func reply(text string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) })
}

func TestAClientThatReadsNothingLeavesTheClockFree(t *testing.T) {
	f := newFixture(t)
	synctest.Test(t, func(t *testing.T) {
		defer f.stop()
		written := make(chan struct{})
		watch := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			defer close(written)
			for range 30 {
				_, _ = w.Write(make([]byte, 1<<20))
				time.Sleep(10 * time.Second)
			}
		})
		f.ServeProgram(memnet.Transport(watch), true).SetFastForward(true)
		var response *http.Response
		var err error
		f.CallOut(func() { response, err = f.open(f.apiURL+"/?watch=true", testToken) })
		if err != nil || response.StatusCode != http.StatusOK {
			t.Fatalf("got %v, %v", response, err)
		}
		<-written
		f.CallOut(func() { _ = response.Body.Close() })
	})
}

// This is the path of a webhook that reads the API while the API server waits for it.
func TestClientsAreServedWhileACallOutHoldsTheClock(t *testing.T) {
	f := newFixture(t)
	synctest.Test(t, func(t *testing.T) {
		defer f.stop()
		f.ServeProgram(memnet.Transport(reply("served")), true)
		time.Sleep(10 * time.Millisecond)
		start := time.Now()
		var body string
		f.CallOut(func() {
			time.Sleep(20 * time.Millisecond) // by now the pump sleeps, on the clock that is being held
			body = f.get(f.apiURL, testToken)
		})
		if body != "served" || time.Since(start) != 0 {
			t.Errorf("got %q after %s of cluster time", body, time.Since(start))
		}
	})
}

func TestAProgramNeedsTheTokenAndDoesNotPassItOn(t *testing.T) {
	f := newFixture(t)
	synctest.Test(t, func(t *testing.T) {
		defer f.stop()
		echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, r.URL.RawQuery+r.Header.Get("Authorization"))
		})
		program := f.ServeProgram(memnet.Transport(echo), true)
		if got := f.getInCallOut(f.apiURL, "wrong"); got != "Unauthorized\n" {
			t.Errorf("the wrong token got %q", got)
		}
		if got := f.getInCallOut(f.apiURL+"?limit=1&timeout=5s&timeoutSeconds=5", testToken); got != "limit=1" {
			t.Errorf("the API was asked with %q", got)
		}
		if got := program.Activity().Requests; got != 1 {
			t.Errorf("%d requests were counted, want 1", got)
		}
	})
}

func TestOperatorsAreServedAfterTheProgramHasEnded(t *testing.T) {
	f := newFixture(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close() //nolint:errcheck // this only ends the test
	synctest.Test(t, func(t *testing.T) {
		defer f.stopServers([]port{operatorPort})
		f.ServeOperators(listener, f.tls.Certificates[0], reply("for an operator"))
		f.ServeProgram(memnet.Transport(reply("for the program")), true)
		f.stop()
		var got string
		finished := f.Begin(func() { got = f.get("https://"+listener.Addr().String(), "") })
		for isFinished := false; !isFinished; {
			f.CallOut(func() { time.Sleep(time.Millisecond) })
			select {
			case <-finished:
				isFinished = true
			default:
			}
		}
		if got != "for an operator" {
			t.Errorf("got %q", got)
		}
	})
}
