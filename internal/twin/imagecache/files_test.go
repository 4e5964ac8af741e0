package imagecache

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	ociv1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	ocilayout "github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func gzipped(data []byte) []byte {
	var compressed bytes.Buffer
	w := must(gzip.NewWriterLevel(&compressed, gzip.BestSpeed))
	must(w.Write(data))
	check(w.Close())
	return compressed.Bytes()
}

func archived(dir string) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	check(w.AddFS(os.DirFS(dir)))
	check(w.Close())
	return archive.Bytes()
}

// savedByOldDocker returns an archive whose layers are not compressed, and in which a repeated layer is a link.
func savedByOldDocker() []byte {
	entries := []entry{file("version", "1")}
	image := imageFor(runtime.GOARCH, layerOf(entries), layerOf(entries))
	manifest := tarball.Manifest{{Config: "config.json", Layers: []string{"a/layer.tar", "b/layer.tar"}}}
	return tarOf(
		file("./a/layer.tar", string(tarOf(entries...))), symlink("./b/layer.tar", "../a/layer.tar"),
		file("./config.json", string(must(image.RawConfigFile()))),
		file("./manifest.json", string(must(json.Marshal(manifest)))),
	)
}

// fromPath returns options with an empty cache and a file for every image of the repository "operator".
func fromPath(t testing.TB, path string) Options {
	return Options{Dir: t.TempDir(), Offline: true, Files: map[string]string{"operator": path}}
}

func TestFormsOfFiles(t *testing.T) {
	image := imageWith("1")
	images := map[string]ociv1.Image{"built:dev": image, "built:latest": image}
	for form, path := range map[string]string{
		"layout":             layoutOf(t, images),
		"layout in tar":      fileWith(t, archived(layoutOf(t, images))),
		"docker save":        fileWith(t, saved(images)),
		"docker save | gzip": fileWith(t, gzipped(saved(images))),
		"old docker save":    fileWith(t, savedByOldDocker()),
	} {
		t.Run(form, func(t *testing.T) {
			options := fromPath(t, path)
			var reports []Progress
			options.OnProgress = func(p Progress) { reports = append(reports, p) }
			first := wantVersion(t, must(New(options)), "operator:v1", "1")
			wantProgress(t, reports, "operator:v1")
			reports = nil
			wantEqual(t, wantVersion(t, must(New(options)), "operator:v1", "1").Digest, first.Digest)
			wantEqual(t, reports, nil)
			wantImages(t, options.Dir, 1)
		})
	}
}

func TestLayoutWithPlatforms(t *testing.T) {
	index := indexFor("s390x", runtime.GOARCH)
	flat := must(ocilayout.Write(t.TempDir(), index))
	nested := must(ocilayout.Write(t.TempDir(), empty.Index))
	check(nested.AppendIndex(index))
	for _, dir := range []ocilayout.Path{flat, nested} {
		wantVersion(t, must(New(fromPath(t, string(dir)))), "operator", runtime.GOARCH)
	}
}

func TestFileWithSeveralImages(t *testing.T) {
	one, two := imageWith("1"), imageWith("2")
	named := map[string]ociv1.Image{"docker.io/library/operator:v1": one, "operator:v2": two}
	for _, path := range []string{
		fileWith(t, saved(named)), layoutOf(t, named), layoutOf(t, map[string]ociv1.Image{"v1": one, "v2": two}),
	} {
		cache := must(New(fromPath(t, path)))
		wantVersion(t, cache, "operator:v1", "1")
		wantVersion(t, cache, "docker.io/library/operator:v2", "2")
		wantVersion(t, cache, "operator:v2@"+must(two.Digest()).String(), "2")
		_, err := cache.Get(t.Context(), "operator:v3")
		wantError(t, err, "several images", "v1", "v2", path)
	}
	wantVersion(t, must(New(fromPath(t, layoutOf(t, named)))), "operator@"+must(one.Digest()).String(), "1")
}

func TestMostExactKeyWins(t *testing.T) {
	digest := must(empty.Image.Digest()).String()
	bare, tagged, latest, pinned := t.TempDir(), t.TempDir(), t.TempDir(), t.TempDir()
	files := must(checkFiles(map[string]string{
		"nginx": bare, "index.docker.io/library/nginx:1": tagged,
		"library/nginx:latest": latest, "nginx@" + digest: pinned,
	}))
	other := must(imageWith("1").Digest()).String()
	for name, want := range map[string]string{
		"nginx": latest, "docker.io/nginx:1": tagged, "nginx:2": bare,
		"nginx:1@" + digest: pinned, "nginx:1@" + other: tagged, "nginx@" + other: bare,
		"acme/nginx": "", "registry.test/library/nginx:1": "",
	} {
		if got, _ := files.pathOf(must(parseName(name))); got != want {
			t.Errorf("%s has the path %q, want %q", name, got, want)
		}
	}
}

func TestBadOptions(t *testing.T) {
	_, err := New(Options{Dir: t.TempDir(), Files: map[string]string{
		"Not A Name": t.TempDir(), "missing": filepath.Join(t.TempDir(), "absent.tar"), "blank": "",
		"nginx:1": t.TempDir(), "docker.io/nginx:1": t.TempDir(),
	}})
	wantError(t, err, `"Not A Name" is not the name of an image`, `absent.tar" for missing: no such file`,
		"blank has no path", "nginx:1 has two files")

	t.Setenv(sizeVariable, "lots")
	_, err = New(Options{Dir: t.TempDir()})
	wantError(t, err, `KUBEDRY_IMAGE_CACHE_SIZE is "lots"`)
	t.Setenv(sizeVariable, "2Gi")
	wantEqual(t, must(New(Options{Dir: t.TempDir()})).store.maxBytes, 2<<30)
}

func TestRebuiltFileIsReadAgain(t *testing.T) {
	path := fileWith(t, saved(map[string]ociv1.Image{"operator": imageWith("1")}))
	before := must(os.Stat(path))
	cache := must(New(fromPath(t, path)))
	wantVersion(t, cache, "operator", "1")
	check(os.WriteFile(path, saved(map[string]ociv1.Image{"operator": imageWith("2")}), 0o600))
	check(os.Chtimes(path, before.ModTime(), before.ModTime()))
	wantEqual(t, must(os.Stat(path)).Size(), before.Size())
	wantVersion(t, cache, "operator", "2")
}

func TestFileDoesNotReplaceTheTagForLaterRuns(t *testing.T) {
	options := fromPath(t, layoutOf(t, map[string]ociv1.Image{"v1": imageWith("1")}))
	wantVersion(t, must(New(options)), "operator:v1", "1")
	options.Files = nil
	_, err := get(t, options, "operator:v1")
	wantError(t, err, "not in the cache")
}

func TestBadFiles(t *testing.T) {
	image := imageWith("1")
	images := map[string]ociv1.Image{"operator": image}
	whole := saved(images)
	withBlob := func(hash ociv1.Hash, change func(path string) error) string {
		dir := layoutOf(t, images)
		check(change(filepath.Join(dir, "blobs", hash.Algorithm, hash.Hex)))
		return dir
	}
	overwrite := func(path string) error { return os.WriteFile(path, tarOf(file("version", "2")), 0o600) }
	document := func(name, text string) string { return fileWith(t, tarOf(file(name, text))) }
	for _, test := range []struct{ path, want string }{
		{fileWith(t, nil), "the file is empty"},
		{fileWith(t, []byte("x")), "not a tar archive"},
		{fileWith(t, bytes.Repeat([]byte("kind: Pod\n"), 200)), "not a tar archive"},
		{fileWith(t, gzipped([]byte("text"))), "not a tar archive"},
		{fileWith(t, whole[:600]), "cut short"},
		{fileWith(t, gzipped(whole)[:300]), "cut short"},
		{t.TempDir(), "neither an OCI layout nor from docker save"},
		{document("bin/manager", ""), "docker export"},
		{document("index.json", "{"), "its index.json is not valid"},
		{document("index.json", `{"manifests": [{}]}`), "a digest is missing"},
		{document("manifest.json", "[]"), "it has no image"},
		{document("manifest.json", `[{"Config": "../config.json"}]`), "invalid argument"},
		{withBlob(firstLayer(image), os.Remove), "it is incomplete"},
		{withBlob(firstLayer(image), overwrite), "layer 1 of 1: it does not match its digest"},
		{withBlob(must(image.ConfigName()), overwrite), "does not match its digest"},
		{fileWith(t, saved(map[string]ociv1.Image{"operator": imageFor("s390x")})), "only for linux/s390x"},
	} {
		options := fromPath(t, test.path)
		_, err := get(t, options, "operator")
		wantError(t, err, "image operator from "+test.path, test.want)
		wantImages(t, options.Dir, 0)
	}
}

// BenchmarkGet gets an image of 150 MB from a compressed archive.
func BenchmarkGet(b *testing.B) {
	program := must(io.ReadAll(io.LimitReader(rand.Reader, 150e6)))
	options := fromPath(b, fileWith(b, gzipped(saved(map[string]ociv1.Image{"operator": imageWith(string(program))}))))
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			check(os.RemoveAll(options.Dir))
			must(must(New(options)).Get(b.Context(), "operator")).Release()
		}
	})
	b.Run("cached", func(b *testing.B) {
		for b.Loop() {
			must(must(New(options)).Get(b.Context(), "operator")).Release()
		}
	})
}
