package imagecache

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	ociv1 "github.com/google/go-containerregistry/pkg/v1"
)

const imageBytes = 100_000

func versionOf(tag string) string { return strings.Repeat(tag, imageBytes) }

// roomFor returns options with the images operator:a to operator:d, of which the cache holds a number.
func roomFor(t *testing.T, count int64) Options {
	images := map[string]ociv1.Image{}
	for _, tag := range []string{"a", "b", "c", "d"} {
		images[tag] = imageWith(versionOf(tag))
	}
	options := fromPath(t, layoutOf(t, images))
	options.MaxBytes = count*imageBytes + imageBytes/2
	return options
}

func exists(image *Image) bool {
	_, err := os.Stat(image.Root)
	return err == nil
}

func TestLeastRecentlyUsedIsEvicted(t *testing.T) {
	cache := must(New(roomFor(t, 2)))
	use := func(tag string) *Image { return wantVersion(t, cache, "operator:"+tag, versionOf(tag)) }
	a, b := use("a"), use("b")
	use("a")
	c := use("c")
	wantEqual(t, []bool{exists(a), exists(b), exists(c)}, []bool{true, false, true})
}

func TestImageInUseIsNotEvicted(t *testing.T) {
	options := roomFor(t, 1)
	a, sameA := must(get(t, options, "operator:a")), must(get(t, options, "operator:a"))
	sameA.Release()
	sameA.Release()
	b := must(get(t, options, "operator:b"))
	wantEqual(t, []bool{exists(a), exists(b)}, []bool{true, true})
	a.Release()
	must(get(t, options, "operator:b"))
	wantEqual(t, []bool{exists(a), exists(b)}, []bool{false, true})
}

func TestEvictionForgetsNames(t *testing.T) {
	r := newRegistry(t)
	options := Options{Dir: t.TempDir(), MaxBytes: imageBytes * 3 / 2}
	cache := must(New(options))
	for _, tag := range []string{"a", "b"} {
		r.push("operator:"+tag, imageWith(versionOf(tag)))
	}
	for _, tag := range []string{"a", "b", "a"} {
		wantVersion(t, cache, r.host+"/operator:"+tag, versionOf(tag))
	}
	wantEqual(t, len(must(os.ReadDir(cache.store.aliasDir()))), 2) // a tag and a digest
}

func TestImageAboveTheBoundIsRefused(t *testing.T) {
	options := roomFor(t, 1)
	options.MaxBytes = 256 << 10
	kept := wantVersion(t, must(New(options)), "operator:a", versionOf("a"))
	zeros := strings.Repeat("\x00", 1<<20)
	var many []entry
	for i := range 100 {
		many = append(many, file(fmt.Sprint(i), ""))
	}
	for _, path := range []string{
		layoutOf(t, map[string]ociv1.Image{"v1": imageWith(zeros)}),
		layoutOf(t, map[string]ociv1.Image{"v1": imageFor(runtime.GOARCH, layerOf(many))}),
		fileWith(t, gzipped(tarOf(file("blob", zeros)))),
		fileWith(t, gzipped([]byte(zeros))),
	} {
		options.Files["operator"] = path
		_, err := get(t, options, "operator")
		wantError(t, err, "larger than the cache's bound of 256Ki", sizeVariable)
		wantImages(t, options.Dir, 1)
		wantEqual(t, exists(kept), true)
	}
}

func TestDamagedRecordIsWrittenAgain(t *testing.T) {
	cache := must(New(roomFor(t, 1)))
	image := wantVersion(t, cache, "operator:a", versionOf("a"))
	check(os.WriteFile(filepath.Join(filepath.Dir(image.Root), recordName), []byte("{"), 0o600))
	wantVersion(t, cache, "operator:a", versionOf("a"))
}

func TestConcurrentUsersUnpackOnce(t *testing.T) {
	options := roomFor(t, 1)
	var unpacked atomic.Int32
	options.OnProgress = func(p Progress) {
		if p.Done == p.Total {
			unpacked.Add(1)
		}
	}
	var users sync.WaitGroup
	for range 8 {
		users.Go(func() { must(get(t, options, "operator:a")) })
	}
	users.Wait()
	wantEqual(t, unpacked.Load(), 1)
}

func TestImagesStayWholeWhileOthersEvict(t *testing.T) {
	options := roomFor(t, 1)
	var users sync.WaitGroup
	for user := range 4 {
		users.Go(func() {
			cache := must(New(options))
			for round := range 12 {
				tag := string("abcd"[(user+round)%4])
				image := must(cache.Get(t.Context(), "operator:"+tag))
				cache.store.tidy()
				if data, err := os.ReadFile(filepath.Join(image.Root, "version")); string(data) != versionOf(tag) {
					t.Errorf("%s has %d bytes, with the error %v", tag, len(data), err)
				}
				image.Release()
			}
		})
	}
	users.Wait()
}

// TestMain lets the test binary be another process that stops in the middle of unpacking an image.
func TestMain(m *testing.M) {
	dir, path := os.Getenv("TEST_CACHE"), os.Getenv("TEST_IMAGE")
	if dir == "" {
		os.Exit(m.Run())
	}
	stop := func(p Progress) {
		if p.Done > p.Total*3/4 {
			fmt.Println("stopped")
			must(io.Copy(io.Discard, os.Stdin))
		}
	}
	options := Options{Dir: dir, Offline: true, Files: map[string]string{"operator": path}, OnProgress: stop}
	must(must(New(options)).Get(context.Background(), "operator"))
}

func TestKilledProcessLeavesNothingThatCounts(t *testing.T) {
	options := roomFor(t, 4)
	path := fileWith(t, saved(map[string]ociv1.Image{"operator": imageWith("1")}))
	killMidway := func() {
		child := exec.Command(must(os.Executable()))
		child.Env = append(os.Environ(), "TEST_CACHE="+options.Dir, "TEST_IMAGE="+path)
		defer closeQuietly(must(child.StdinPipe()))
		output := bufio.NewReader(must(child.StdoutPipe()))
		check(child.Start())
		must(output.ReadString('\n'))
		wantVersion(t, must(New(options)), "operator:a", versionOf("a"))
		wantImages(t, options.Dir, 3) // The child's archive and image are left alone while it lives.
		check(child.Process.Kill())
		wantError(t, child.Wait(), "killed")
	}
	killMidway()
	wantVersion(t, must(New(options)), "operator:a", versionOf("a"))
	wantImages(t, options.Dir, 1)

	killMidway()
	options.Files["operator"] = path
	wantVersion(t, must(New(options)), "operator", "1")
	wantImages(t, options.Dir, 2)
}
