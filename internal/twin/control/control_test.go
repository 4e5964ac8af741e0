package control

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

// link is a client and a server at the two ends of a socket pair.
type link struct {
	Client
	clientEnd, serverEnd net.Conn
	// served is closed when Serve has returned.
	served chan struct{}
}

func serve[Input, Result any](t *testing.T, route Route[Input, Result], handler Handler[Input, Result]) *link {
	t.Helper()
	clientEnd, file, err := SocketPair()
	if err != nil {
		t.Fatal(err)
	}
	serverEnd, err := net.FileConn(file)
	if err := errors.Join(err, file.Close()); err != nil {
		t.Fatal(err)
	}
	client, err := NewClient(clientEnd)
	if err != nil {
		t.Fatal(err)
	}
	l := &link{Client: client, clientEnd: clientEnd, serverEnd: serverEnd, served: make(chan struct{})}
	mux := http.NewServeMux()
	route.Handle(mux, handler)
	go func() {
		defer close(l.served)
		Serve(serverEnd, mux)
	}()
	t.Cleanup(func() {
		_ = clientEnd.Close()
		<-l.served
	})
	return l
}

var split = Route[string, []string]{Method: http.MethodPost, Path: "/split"}

func TestProgressArrivesBeforeTheResultIsReady(t *testing.T) {
	seen := make(chan Progress)
	l := serve(t, split, func(_ context.Context, text string, report func(Progress)) ([]string, error) {
		want := Progress{Phase: "splitting", Played: time.Minute}
		report(want)
		if got := <-seen; got != want {
			t.Errorf("the caller was told %v, want %v", got, want)
		}
		return strings.Fields(text), nil
	})
	words, err := split.Call(t.Context(), l.Client, "a b", func(p Progress) { seen <- p })
	if err != nil || !slices.Equal(words, []string{"a", "b"}) {
		t.Errorf("got %q, %v", words, err)
	}
}

func TestANullResultIsAResult(t *testing.T) {
	l := serve(t, split, func(_ context.Context, _ string, report func(Progress)) ([]string, error) {
		report(Progress{})
		return nil, nil
	})
	if words, err := split.Call(t.Context(), l.Client, "", nil); words != nil || err != nil {
		t.Errorf("got %q, %v", words, err)
	}
}

func TestAnErrorKeepsItsTextAndItsKind(t *testing.T) {
	l := serve(t, split, func(_ context.Context, text string, _ func(Progress)) ([]string, error) {
		if text == "frozen" {
			return nil, &Error{Message: text, Internal: true}
		}
		return nil, errors.New(text)
	})
	for _, want := range []Error{{Message: "bad\ninput"}, {Message: "frozen", Internal: true}} {
		_, err := split.Call(t.Context(), l.Client, want.Message, nil)
		if got, ok := errors.AsType[*Error](err); !ok || *got != want {
			t.Errorf("got %#v, want %#v", err, want)
		}
	}
}

func TestCallsThatTheServerCannotTake(t *testing.T) {
	l := serve(t, split, func(context.Context, string, func(Progress)) ([]string, error) {
		t.Error("the handler was called")
		return nil, nil
	})
	unknown := Route[string, []string]{Method: http.MethodPost, Path: "/join"}
	if _, err := unknown.Call(t.Context(), l.Client, "", nil); !errors.Is(err, ErrUnknownRoute) {
		t.Errorf("an unknown route gave %v", err)
	}
	_, err := Route[int, []string](split).Call(t.Context(), l.Client, 7, nil)
	if err == nil || !strings.Contains(err.Error(), "reading the input of /split") {
		t.Errorf("input of another type gave %v", err)
	}
}

func TestCallsShareOneSocket(t *testing.T) {
	const callers = 20
	meeting := make(chan string)
	// No handler can return until another has begun.
	l := serve(t, split, func(_ context.Context, text string, _ func(Progress)) ([]string, error) {
		select {
		case meeting <- text:
		case <-meeting:
		}
		return []string{text}, nil
	})
	var calls errgroup.Group
	for i := range callers {
		calls.Go(func() error {
			text := strings.Repeat("x", i)
			words, err := split.Call(t.Context(), l.Client, text, nil)
			if !slices.Equal(words, []string{text}) {
				t.Errorf("the call with %q got %q", text, words)
			}
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		t.Error(err)
	}
}

func TestAnEndedSocketEndsTheCallAndTheServer(t *testing.T) {
	for name, end := range map[string]func(*link) net.Conn{
		"the client's end": func(l *link) net.Conn { return l.clientEnd },
		"the server's end": func(l *link) net.Conn { return l.serverEnd },
	} {
		t.Run(name, func(t *testing.T) {
			cleanedUp := false
			l := serve(t, split, func(ctx context.Context, _ string, report func(Progress)) ([]string, error) {
				report(Progress{})
				<-ctx.Done()
				time.Sleep(10 * time.Millisecond)
				cleanedUp = true
				return nil, ctx.Err()
			})
			_, err := split.Call(t.Context(), l.Client, "", func(Progress) { _ = end(l).Close() })
			if _, answered := errors.AsType[*Error](err); answered || err == nil {
				t.Errorf("got %v, want an error that is no answer", err)
			}
			<-l.served
			if !cleanedUp {
				t.Error("Serve returned before its handler")
			}
		})
	}
}

func TestACallerThatGivesUpLeavesTheSocketUsable(t *testing.T) {
	abandoned := make(chan struct{})
	l := serve(t, split, func(ctx context.Context, text string, report func(Progress)) ([]string, error) {
		if text == "wait" {
			report(Progress{})
			<-ctx.Done()
			close(abandoned)
		}
		return nil, nil
	})
	ctx, giveUp := context.WithCancel(t.Context())
	if _, err := split.Call(ctx, l.Client, "wait", func(Progress) { giveUp() }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	<-abandoned
	if _, err := split.Call(t.Context(), l.Client, "", nil); err != nil {
		t.Error(err)
	}
}

// zeros is a Streamed input of so many bytes.
type zeros int64

func (z *zeros) WriteBody(w io.Writer) error {
	_, err := w.Write(make([]byte, *z))
	return err
}

func (z *zeros) ReadBody(r io.Reader) error {
	n, err := io.Copy(io.Discard, r)
	*z = zeros(n)
	return err
}

func TestAStreamedInputArrivesWhole(t *testing.T) {
	const size = 5 << 20 // this is several times HTTP/2's window
	count := Route[zeros, int]{Method: http.MethodPut, Path: "/count"}
	l := serve(t, count, func(_ context.Context, z zeros, _ func(Progress)) (int, error) { return int(z), nil })
	if got, err := count.Call(t.Context(), l.Client, size, nil); got != size || err != nil {
		t.Errorf("got %d, %v", got, err)
	}
}
