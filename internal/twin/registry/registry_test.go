package registry

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	imagename "github.com/google/go-containerregistry/pkg/name"
	ociregistry "github.com/google/go-containerregistry/pkg/registry"
	ociv1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func TestLookUp(t *testing.T) {
	store := ociregistry.New(ociregistry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		switch {
		case user != "me" || password != "right":
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		case strings.Contains(r.URL.Path, "/busy/"):
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			store.ServeHTTP(w, r)
		}
	}))
	defer server.Close()
	closed := httptest.NewServer(nil)
	closed.Close()
	host, dir := server.Listener.Addr().String(), t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("DOCKER_CONFIG", dir)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	logIn := func(password string) {
		config := fmt.Appendf(nil, `{"auths":{%q:{"username":"me","password":%q}}}`, host, password)
		check(os.WriteFile(filepath.Join(dir, "config.json"), config, 0o600))
	}
	logIn("right")
	config := &ociv1.ConfigFile{OS: "linux", Architecture: "arm64", Config: ociv1.Config{User: "app"}}
	arm, err := mutate.ConfigFile(empty.Image, config)
	check(err)
	index := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{
		Add:        arm,
		Descriptor: ociv1.Descriptor{Platform: &ociv1.Platform{OS: "linux", Architecture: "arm64", Variant: "v8"}},
	})
	for name, content := range map[string]remote.Taggable{"single:1": arm, "index:1": index} {
		ref, err := imagename.ParseReference(host + "/" + name)
		check(err)
		check(remote.Push(ref, content, remote.WithAuthFromKeychain(authn.DefaultKeychain)))
	}

	closedHost := closed.Listener.Addr().String()
	for _, test := range []struct {
		image, platform string
		want            Image
	}{
		{host + "/index:1", "linux/arm64", Image{Verified: true, User: "app"}},
		{host + "/index:1", "linux/amd64", Image{Verified: true, NoSuchPlatform: true}},
		{host + "/single:1", "linux/amd64", Image{Verified: true, User: "app", WrongArchitecture: true}},
		{host + "/single:2", "linux/amd64", Image{Verified: true, Missing: true}},
		{host + "/busy:1", "linux/amd64", Image{Unverified: "its registry answered 429 Too Many Requests"}},
		{closedHost + "/app:1", "linux/amd64", Image{Unverified: "its registry could not be reached"}},
	} {
		query := Query{Image: test.image, Platform: test.platform}
		if got := new(Client).LookUp(t.Context(), query); got != test.want {
			t.Errorf("%v: got %+v, want %+v", query, got, test.want)
		}
	}
	logIn("wrong")
	got := new(Client).LookUp(t.Context(), Query{Image: host + "/single:2", Platform: "linux/amd64"})
	if got.Missing || !strings.Contains(got.Unverified, "401") {
		t.Errorf("a refusal gave %+v", got)
	}
}
