package imagecache

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/authn"
	imagename "github.com/google/go-containerregistry/pkg/name"
	ociregistry "github.com/google/go-containerregistry/pkg/registry"
	ociv1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	ocilayout "github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

// check is for the steps that set a test up.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

// entry is an entry of a layer. Its text is a file's content, or a link's target.
type entry struct {
	kind       byte
	name, text string
	mode       int64
}

func file(name, text string) entry         { return entry{tar.TypeReg, name, text, 0o644} }
func directory(name string, m int64) entry { return entry{tar.TypeDir, name, "", m} }
func symlink(name, target string) entry    { return entry{tar.TypeSymlink, name, target, 0o777} }
func hardLink(name, target string) entry   { return entry{tar.TypeLink, name, target, 0o644} }

func tarOf(entries ...entry) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, e := range entries {
		header := &tar.Header{Typeflag: e.kind, Name: e.name, Mode: e.mode, Linkname: e.text, Uid: 12345}
		var content []byte
		if e.kind == tar.TypeReg {
			content, header.Linkname, header.Size = []byte(e.text), "", int64(len(e.text))
		}
		check(w.WriteHeader(header))
		must(w.Write(content))
	}
	check(w.Close())
	return archive.Bytes()
}

func layerOf(entries []entry, options ...tarball.LayerOption) ociv1.Layer {
	archive := tarOf(entries...)
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil }
	return must(tarball.LayerFromOpener(open, options...))
}

func imageFor(architecture string, layers ...ociv1.Layer) ociv1.Image {
	config := &ociv1.ConfigFile{OS: "linux", Architecture: architecture, Config: ociv1.Config{
		Entrypoint: []string{"/manager"}, Cmd: []string{"run"}, Env: []string{"A=b"}, WorkingDir: "/srv", User: "app",
	}}
	return must(mutate.AppendLayers(must(mutate.ConfigFile(empty.Image, config)), layers...))
}

// imageWith returns an image for this machine whose file /version has a text.
func imageWith(version string) ociv1.Image {
	return imageFor(runtime.GOARCH, layerOf([]entry{file("version", version)}))
}

// indexFor returns an index in which /version has the name of each image's architecture.
func indexFor(architectures ...string) ociv1.ImageIndex {
	var index ociv1.ImageIndex = empty.Index
	for _, architecture := range architectures {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add:        imageFor(architecture, layerOf([]entry{file("version", architecture)})),
			Descriptor: ociv1.Descriptor{Platform: &ociv1.Platform{OS: "linux", Architecture: architecture}},
		})
	}
	return index
}

// layoutOf writes an OCI layout with images by their labels.
func layoutOf(t testing.TB, images map[string]ociv1.Image) string {
	dir := must(ocilayout.Write(t.TempDir(), empty.Index))
	for label, image := range images {
		annotations := map[string]string{"org.opencontainers.image.ref.name": label}
		check(dir.AppendImage(image, ocilayout.WithAnnotations(annotations)))
	}
	return string(dir)
}

// saved returns what docker save writes for images by their names.
func saved(images map[string]ociv1.Image) []byte {
	byTag := map[imagename.Tag]ociv1.Image{}
	for name, image := range images {
		byTag[must(imagename.NewTag(name))] = image
	}
	var archive bytes.Buffer
	check(tarball.MultiWrite(byTag, &archive))
	return archive.Bytes()
}

func fileWith(t testing.TB, data []byte) string {
	path := filepath.Join(t.TempDir(), "image.tar")
	check(os.WriteFile(path, data, 0o600))
	return path
}

// get returns an image that is released at the end of the test.
func get(t *testing.T, options Options, name string) (*Image, error) {
	image, err := must(New(options)).Get(t.Context(), name)
	if err == nil {
		t.Cleanup(image.Release)
	}
	return image, err
}

// wantVersion checks the file /version of an image, and releases the image.
func wantVersion(t *testing.T, cache *Cache, name, want string) *Image {
	t.Helper()
	image, err := cache.Get(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	defer image.Release()
	if got := string(must(os.ReadFile(filepath.Join(image.Root, "version")))); got != want {
		t.Errorf("%s has version %.20q, want %.20q", name, got, want)
	}
	return image
}

// listing describes everything below a directory, by its path there.
func listing(dir string) map[string]string {
	found := map[string]string{}
	check(filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		check(err)
		description := info.Mode().String()
		switch {
		case path == dir:
			return nil
		case info.Mode().IsRegular():
			description += " " + string(must(os.ReadFile(path)))
		case info.Mode()&fs.ModeSymlink != 0:
			description = "-> " + must(os.Readlink(path))
		}
		found[must(filepath.Rel(dir, path))] = description
		return nil
	}))
	return found
}

// wantImages checks how many directories of images and archives a cache has, complete or not.
func wantImages(t *testing.T, dir string, want int) {
	t.Helper()
	if got := must(filepath.Glob(filepath.Join(dir, "*-*"))); len(got) != want {
		t.Errorf("the cache has %q, want %d images", got, want)
	}
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

const password = "correct-horse"

// testRegistry is a registry on loopback that wants a password, which the user has.
type testRegistry struct {
	*httptest.Server
	host string
	// requests counts all requests, and downloads those that get a manifest or a blob.
	requests, downloads atomic.Int32
	// intercept, if set, answers the requests for which it returns true.
	intercept atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
}

func newRegistry(t *testing.T) *testRegistry {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	store := ociregistry.New(ociregistry.Logger(log.New(io.Discard, "", 0)))
	r := &testRegistry{}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.requests.Add(1)
		if _, given, _ := request.BasicAuth(); given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			http.Error(w, "wrong password "+given, http.StatusUnauthorized)
			return
		}
		if request.Method == http.MethodGet && request.URL.Path != "/v2/" {
			r.downloads.Add(1)
		}
		if intercept := r.intercept.Load(); intercept == nil || !(*intercept)(w, request) {
			store.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(r.Close)
	r.host = r.Listener.Addr().String()
	r.logIn(password)
	return r
}

func (r *testRegistry) logIn(password string) {
	config := fmt.Appendf(nil, `{"auths":{%q:{"username":"me","password":%q}}}`, r.host, password)
	check(os.WriteFile(filepath.Join(os.Getenv("DOCKER_CONFIG"), "config.json"), config, 0o600))
}

// push returns the image's whole name.
func (r *testRegistry) push(name string, content remote.Taggable) string {
	name = r.host + "/" + name
	login := remote.WithAuth(&authn.Basic{Username: "me", Password: password})
	check(remote.Push(must(imagename.ParseReference(name)), content, login))
	r.requests.Store(0)
	r.downloads.Store(0)
	return name
}

// answer has a handler answer the requests whose path has a text.
func (r *testRegistry) answer(text string, handler http.HandlerFunc) {
	intercept := func(w http.ResponseWriter, request *http.Request) bool {
		matches := strings.Contains(request.URL.Path, text)
		if matches {
			handler(w, request)
		}
		return matches
	}
	r.intercept.Store(&intercept)
}

func firstLayer(image ociv1.Image) ociv1.Hash { return must(image.Manifest()).Layers[0].Digest }
