package bridge

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubedry/kubedry/internal/twin/internal/memnet"
)

// A client that asks for much and reads none of it must not hold the clock.
func TestUnreadWatchLeavesTheClockFree(t *testing.T) {
	entrance, err := Listen(0)
	if err != nil {
		t.Fatal(err)
	}
	door, err := Open(entrance.Sockets, entrance.Keys, 5*time.Millisecond)
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(entrance.Cert)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	statuses := make(chan int, 2)
	go func() {
		for _, token := range []string{"wrong", entrance.Token} {
			request, _ := http.NewRequest(http.MethodGet, entrance.URLs[0]+"/?watch=true", nil)
			request.Header.Set("Authorization", "Bearer "+token)
			response, err := client.Do(request)
			if err != nil {
				t.Error(err)
				door.Close()
				return
			}
			t.Cleanup(func() { _ = response.Body.Close() })
			statuses <- response.StatusCode
		}
	}()

	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		door.Hurry(true)
		door.Serve(t.Context(), memnet.Transport(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			defer door.Close()
			for range 30 {
				_, _ = w.Write(make([]byte, 1<<20))
				time.Sleep(2 * time.Minute)
			}
		})), true)
		if played := time.Since(start); played < time.Hour {
			t.Errorf("only %s went by", played)
		}
	})
	if first, second := <-statuses, <-statuses; first != http.StatusUnauthorized || second != http.StatusOK {
		t.Errorf("got %d with the wrong token and %d with the right one", first, second)
	}
}
