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
		switch user, password, _ := r.BasicAuth(); {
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
		check(os.WriteFile(filepath.Join(dir, "config.json"), fmt.Appendf(nil, `{"auths":{%q:{"username":"me","password":%q}}}`, host, password), 0o600))
	}
	logIn("right")
	arm, err := mutate.ConfigFile(empty.Image, &ociv1.ConfigFile{OS: "linux", Architecture: "arm64", Config: ociv1.Config{User: "app"}})
	check(err)
	index := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: arm, Descriptor: ociv1.Descriptor{Platform: &ociv1.Platform{OS: "linux", Architecture: "arm64", Variant: "v8"}}})
	for name, content := range map[string]remote.Taggable{"single:1": arm, "index:1": index} {
		ref, err := imagename.ParseReference(host + "/" + name)
		check(err)
		check(remote.Push(ref, content, remote.WithAuthFromKeychain(authn.DefaultKeychain)))
	}

	for q, want := range map[Query]Image{
		{Image: host + "/index:1", Platform: "linux/arm64"}:                          {Verified: true, User: "app"},
		{Image: host + "/index:1", Platform: "linux/amd64"}:                          {Verified: true, NoSuchPlatform: true},
		{Image: host + "/single:1", Platform: "linux/amd64"}:                         {Verified: true, User: "app", WrongArchitecture: true},
		{Image: host + "/single:2", Platform: "linux/amd64"}:                         {Verified: true, Missing: true},
		{Image: host + "/busy:1", Platform: "linux/amd64"}:                           {Unverified: "its registry answered 429 Too Many Requests"},
		{Image: closed.Listener.Addr().String() + "/app:1", Platform: "linux/amd64"}: {Unverified: "its registry could not be reached"},
	} {
		if got := new(Client).LookUp(t.Context(), q); got != want {
			t.Errorf("%v: got %+v, want %+v", q, got, want)
		}
	}
	logIn("wrong")
	if got := new(Client).LookUp(t.Context(), Query{Image: host + "/single:2", Platform: "linux/amd64"}); got.Missing || !strings.Contains(got.Unverified, "401") {
		t.Errorf("a refusal gave %+v", got)
	}
}
