package memnet

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func connect(t *testing.T) (client, server net.Conn) {
	t.Helper()
	l, accepted := Listen(1), make(chan net.Conn)
	go func() {
		c, _ := l.Accept()
		accepted <- c
	}()
	client, err := l.Dial(t.Context(), "tcp", "anywhere:1")
	if err != nil {
		t.Fatal(err)
	}
	return client, <-accepted
}

// This is how gRPC deadlocked on a bounded buffer, with a thousand nodes.
func TestBothPeersWriteBeforeEitherReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := connect(t)
		sent := bytes.Repeat([]byte("0123456789"), 1<<20)
		for _, c := range []net.Conn{a, b} {
			if _, err := c.Write(sent); err != nil {
				t.Fatal(err)
			}
		}
		_ = a.Close()
		if got, err := io.ReadAll(b); err != nil || !bytes.Equal(got, sent) {
			t.Errorf("read %d bytes of %d: %v", len(got), len(sent), err)
		}
	})
}

func TestAReadLetsTheClockRunToItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := connect(t)
		deadline := time.Now().Add(time.Hour)
		_ = c.SetReadDeadline(deadline)
		if _, err := c.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) || !time.Now().Equal(deadline) {
			t.Errorf("got %v with %s to go", err, time.Until(deadline))
		}
	})
}

func get(ctx context.Context, h http.HandlerFunc) (*http.Response, error) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "https://twin.invalid/", nil)
	return Transport(h).RoundTrip(request)
}

func TestTransportStreamsAndHangsUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type key struct{}
		hungUp := false
		response, err := get(context.WithValue(t.Context(), key{}, "the caller's"), func(w http.ResponseWriter, r *http.Request) {
			if r.Context().Value(key{}) != nil {
				t.Error("the handler sees the caller's context values")
			}
			_, _ = io.WriteString(w, "first")
			<-r.Context().Done()
			hungUp = true
		})
		if err != nil {
			t.Fatal(err)
		}
		got := make([]byte, 5)
		_, _ = io.ReadFull(response.Body, got)
		_ = response.Body.Close()
		if synctest.Wait(); string(got) != "first" || !hungUp {
			t.Errorf("read %q, and the handler ended: %t", got, hungUp)
		}
	})
}

func TestAPanicFailsOnlyItsRequest(t *testing.T) {
	if _, err := get(t.Context(), func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}
