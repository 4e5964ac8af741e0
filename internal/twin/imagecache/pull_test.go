package imagecache

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/compression"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func TestPull(t *testing.T) {
	r := newRegistry(t)
	index := indexFor("s390x", runtime.GOARCH)
	name := r.push("operator:v1", index)
	var reports []Progress
	options := Options{Dir: t.TempDir(), OnProgress: func(p Progress) { reports = append(reports, p) }}
	cache := must(New(options))

	image := wantVersion(t, cache, name, runtime.GOARCH)
	wantEqual(t, image.Digest, must(index.Digest()).String())
	wantEqual(t, slices.Concat(image.Entrypoint, image.Cmd, image.Env, []string{image.WorkingDir, image.User}),
		[]string{"/manager", "run", "A=b", "/srv", "app"})
	wantEqual(t, must(os.Stat(options.Dir)).Mode().Perm(), 0o700)
	wantProgress(t, reports, name)

	reports = nil
	r.requests.Store(0)
	wantVersion(t, cache, name, runtime.GOARCH)
	wantVersion(t, must(New(options)), name+"@"+image.Digest, runtime.GOARCH)
	wantEqual(t, r.requests.Load(), 0)
	r.downloads.Store(0)
	wantVersion(t, must(New(options)), name, runtime.GOARCH)
	wantEqual(t, r.downloads.Load(), 0)
	wantEqual(t, reports, nil)
}

func wantProgress(t *testing.T, reports []Progress, name string) {
	t.Helper()
	if len(reports) < 2 {
		t.Fatalf("the progress was %v", reports)
	}
	for i, p := range reports {
		isLast := i == len(reports)-1
		if p.Image != name || p.Total != reports[0].Total || (p.Done == p.Total) != isLast ||
			i > 0 && p.Done < reports[i-1].Done {
			t.Fatalf("report %d of %v is wrong", i, reports)
		}
	}
}

func TestPullZstd(t *testing.T) {
	layer := layerOf([]entry{file("version", "1")}, tarball.WithCompression(compression.ZStd))
	name := newRegistry(t).push("operator", imageFor(runtime.GOARCH, layer))
	wantVersion(t, must(New(Options{Dir: t.TempDir()})), name, "1")
}

func TestTagMovesOnlyBetweenCaches(t *testing.T) {
	r := newRegistry(t)
	options := Options{Dir: t.TempDir()}
	name := r.push("operator:v1", imageWith("old"))
	earlier := must(New(options))
	wantVersion(t, earlier, name, "old")
	r.push("operator:v1", imageWith("new"))
	wantVersion(t, must(New(options)), name, "new")
	wantVersion(t, earlier, name, "old")
	options.Offline = true
	wantVersion(t, must(New(options)), name, "new")
}

func TestOffline(t *testing.T) {
	r := newRegistry(t)
	name := r.push("operator:v1", imageWith("1"))
	dir := t.TempDir()
	offline := must(New(Options{Dir: dir, Offline: true}))
	_, err := offline.Get(t.Context(), name)
	wantError(t, err, name, "run once without --offline", "--operator-image")
	wantEqual(t, r.requests.Load(), 0)

	digest := wantVersion(t, must(New(Options{Dir: dir})), name, "1").Digest
	r.requests.Store(0)
	wantVersion(t, offline, name, "1")
	wantVersion(t, offline, r.host+"/operator@"+digest, "1")
	wantEqual(t, r.requests.Load(), 0)
}

func TestUnavailableRegistry(t *testing.T) {
	r := newRegistry(t)
	options := Options{Dir: t.TempDir()}
	name := r.push("operator:v1", imageWith("1"))
	wantEqual(t, wantVersion(t, must(New(options)), name, "1").Stale, false)

	r.answer("/manifests/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) })
	cache := must(New(options))
	wantEqual(t, wantVersion(t, cache, name, "1").Stale, true)
	r.requests.Store(0)
	wantEqual(t, wantVersion(t, cache, name, "1").Stale, true)
	wantEqual(t, r.requests.Load(), 0)

	r.answer("/manifests/", http.NotFound)
	_, err := get(t, options, name)
	wantError(t, err, "its registry has no such image", "with --offline")

	r.Close()
	wantEqual(t, wantVersion(t, must(New(options)), name, "1").Stale, true)
	_, err = get(t, options, r.host+"/operator:v2")
	wantError(t, err, "its registry could not be reached", "--operator-image")
}

func TestImagesThatCannotRun(t *testing.T) {
	r := newRegistry(t)
	options := Options{Dir: t.TempDir()}
	_, err := get(t, options, r.push("index", indexFor("s390x", "mips")))
	wantError(t, err, "not built for this machine's "+platform+", only for linux/s390x, linux/mips")
	_, err = get(t, options, r.push("single", imageFor("s390x")))
	wantError(t, err, "only for linux/s390x")
	_, err = get(t, options, r.push("chart", mutate.ConfigMediaType(imageWith("1"), "application/x-chart")))
	wantError(t, err, "not a container image")
	wantImages(t, options.Dir, 0)
}

func TestErrorsShowNoCredential(t *testing.T) {
	r := newRegistry(t)
	name := r.push("operator", imageWith("1"))
	options := Options{Dir: t.TempDir()}
	wantNoPassword := func(name, want string) {
		t.Helper()
		_, err := get(t, options, name)
		wantError(t, err, want)
		if err != nil && strings.Contains(err.Error(), password) {
			t.Errorf("%q shows the password", err)
		}
	}
	wantNoPassword("me:"+password+"@"+name, "is not the name of an image")
	r.answer("/blobs/", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, password, http.StatusForbidden) })
	wantNoPassword(name, "403 Forbidden")
	r.logIn(password + "-mistyped")
	wantNoPassword(name, "401 Unauthorized; check the name, and your login for "+r.host)
}

func TestLayerFromRegistryIsVerified(t *testing.T) {
	r := newRegistry(t)
	image := imageWith("1")
	name := r.push("operator", image)
	r.answer(firstLayer(image).Hex, func(w http.ResponseWriter, _ *http.Request) {
		must(io.Copy(w, must(layerOf([]entry{file("version", "2")}).Compressed())))
	})
	options := Options{Dir: t.TempDir()}
	_, err := get(t, options, name)
	wantError(t, err, "layer 1 of 1", "does not match its digest")
	wantImages(t, options.Dir, 0)
}

func TestCancelledPullCanBeRepeated(t *testing.T) {
	r := newRegistry(t)
	image := imageWith("1")
	name := r.push("operator", image)
	ctx, cancel := context.WithCancel(t.Context())
	r.answer(firstLayer(image).Hex, func(_ http.ResponseWriter, request *http.Request) {
		cancel()
		<-request.Context().Done()
	})
	dir := t.TempDir()
	cache := must(New(Options{Dir: dir}))
	if _, err := cache.Get(ctx, name); !errors.Is(err, context.Canceled) {
		t.Errorf("got the error %v", err)
	}
	wantImages(t, dir, 0)
	r.intercept.Store(nil)
	wantVersion(t, cache, name, "1")
}
