package imagecache

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// applyLayers applies layers to a directory, and stops at the first error.
func applyLayers(t *testing.T, dir string, layers ...[]entry) error {
	tree := must(openTree(dir, 256<<10))
	defer closeQuietly(tree.root)
	for _, entries := range layers {
		if err := tree.extract(t.Context(), bytes.NewReader(tarOf(entries...)), io.Discard); err != nil {
			return err
		}
	}
	return nil
}

func TestLayers(t *testing.T) {
	const dir, plain = "drwxr-xr-x", "-rw-r--r-- "
	for name, test := range map[string]struct {
		layers [][]entry
		want   map[string]string
	}{
		"whiteouts": {
			[][]entry{
				{file("a/b/c", "1"), file("d", "1"), file("e", "1"), symlink("link", "e")},
				{file("a/.wh.b", ""), file(".wh.d", ""), file(".wh.link", "")},
				{file("e/.wh.x", ""), file("missing/.wh.x", "")},
			},
			map[string]string{"a": dir, "e": plain + "1"},
		},
		"a whiteout spares its own layer": {
			[][]entry{{file("a/old", "1")}, {file("a/new", "2"), file(".wh.a", "")}},
			map[string]string{"a": dir, "a/new": plain + "2"},
		},
		"an opaque whiteout, wherever it stands": {
			[][]entry{
				{file("a/old", "1"), file("a/b/old", "1"), file("c", "1")},
				{file("a/b/early", "2"), file("a/.wh..wh..opq", ""), file("a/late", "2")},
			},
			map[string]string{"a": dir, "a/b": dir, "a/b/early": plain + "2", "a/late": plain + "2", "c": plain + "1"},
		},
		"changes of type": {
			[][]entry{
				{file("a/x", "1"), file("b", "1"), file("kept", "1"), symlink("c", "kept")},
				{file("a", "2"), directory("b/", 0o755), file("c", "2")},
			},
			map[string]string{"a": plain + "2", "b": dir, "c": plain + "2", "kept": plain + "1"},
		},
		"links among the directories lead into the image": {
			[][]entry{
				{directory("usr/lib", 0o755), symlink("lib", "/usr/lib"), symlink("up", "../../usr")},
				{file("lib/a", "1"), file("up/b", "2"), file("/c", "3"), file("../d", "4"), hardLink("e", "/lib/a")},
			},
			map[string]string{
				"usr": dir, "usr/lib": dir, "lib": "-> /usr/lib", "up": "-> ../../usr",
				"usr/lib/a": plain + "1", "usr/b": plain + "2", "c": plain + "3", "d": plain + "4", "e": plain + "1",
			},
		},
		"a hard link outlives its target": {
			[][]entry{{file("a", "1"), hardLink("b", "a"), hardLink("c", "a")}, {file("a", "2"), file(".wh.c", "")}},
			map[string]string{"a": plain + "2", "b": plain + "1"},
		},
		"modes": {
			[][]entry{
				{directory("./", 0o555), directory("tmp", 0o1777), directory("locked", 0o2000), file("locked/a", "1")},
				{
					{tar.TypeReg, "locked/shadow", "2", 0},
					{tar.TypeReg, "su", "3", 0o6755}, {tar.TypeReg, "run", "4", 0o050},
					{tar.TypeChar, "null", "", 0o666}, {tar.TypeBlock, "disk", "", 0o666},
					{tar.TypeFifo, "pipe", "", 0o666},
				},
			},
			map[string]string{
				"tmp": "dtrwxrwxrwx", "locked": "drwx------", "locked/a": plain + "1",
				"locked/shadow": "-r-------- 2", "su": "-rwxr-xr-x 3", "run": "-r-xr-x--- 4",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			wantEqual(t, applyLayers(t, root, test.layers...), nil)
			wantEqual(t, listing(root), test.want)
		})
	}
}

func TestHardLinksShareTheirFile(t *testing.T) {
	root := t.TempDir()
	check(applyLayers(t, root, []entry{file("a", "1")}, []entry{hardLink("b", "./a")}))
	a, b := must(os.Stat(filepath.Join(root, "a"))), must(os.Stat(filepath.Join(root, "b")))
	wantEqual(t, os.SameFile(a, b), true)
	wantEqual(t, int(a.Sys().(*syscall.Stat_t).Uid), os.Getuid())
}

func TestBadEntries(t *testing.T) {
	for want, entries := range map[string][]entry{
		"the root must be a directory":      {symlink(".", "elsewhere")},
		"the whiteout names no file":        {file("a/.wh...", "")},
		"no such file":                      {hardLink("a", "missing")},
		"too many levels of symbolic links": {symlink("a", "a"), file("a/b", "")},
		"larger than the cache's bound":     {file(strings.Repeat("d/", 70)+"a", "")},
	} {
		wantError(t, applyLayers(t, t.TempDir(), entries), want)
	}
}

// neighbours is a directory to unpack into, and another beside it that must stay as it is.
type neighbours struct{ parent, root, outside string }

func newNeighbours(t *testing.T) neighbours {
	parent := t.TempDir()
	n := neighbours{parent, filepath.Join(parent, "root"), filepath.Join(parent, "outside")}
	check(os.Mkdir(n.outside, 0o750))
	check(os.WriteFile(filepath.Join(n.outside, "a"), []byte("untouched"), 0o640))
	return n
}

// describeOutside lists everything but the root, with what a chmod, a link or a write would change.
func (n neighbours) describeOutside() []string {
	var lines []string
	check(filepath.Walk(n.parent, func(path string, info fs.FileInfo, err error) error {
		check(err)
		if path == n.root {
			return filepath.SkipDir
		}
		links := info.Sys().(*syscall.Stat_t).Nlink
		lines = append(lines, fmt.Sprint(path, info.Mode(), info.Size(), links, info.ModTime()))
		return nil
	}))
	return lines
}

// wantConfined applies layers, which may fail, and reports whether they did not.
func (n neighbours) wantConfined(t *testing.T, layers ...[]entry) bool {
	t.Helper()
	check(os.Mkdir(n.root, 0o755))
	before := n.describeOutside()
	err := applyLayers(t, n.root, layers...)
	wantEqual(t, n.describeOutside(), before)
	for path, description := range listing(n.root) {
		if mode, _, _ := strings.Cut(description, " "); strings.ContainsAny(mode, "ugDcp") {
			t.Errorf("%s is %s", path, description)
		}
	}
	if t.Failed() {
		t.Fatalf("the layers were %+v", layers)
	}
	check(os.RemoveAll(n.root))
	return err == nil
}

func TestLayersThatPointOutside(t *testing.T) {
	n := newNeighbours(t)
	for _, outside := range []string{n.outside, "../outside"} {
		link := symlink("link", outside)
		for _, entries := range [][]entry{
			{file(outside+"/a", "changed")},
			{directory(outside, 0o777)},
			{hardLink("b", outside+"/a")},
			{file(outside+"/.wh.a", "")},
			{link, file("link/a", "changed")},
			{link, directory("link", 0o777)},
			{link, directory("link/.", 0o777)},
			{link, hardLink("b", "link/a")},
			{link, file("link/.wh.a", "")},
			{link, file("link/.wh..wh..opq", "")},
			{symlink("b", outside+"/a"), file("b", "changed")},
			{symlink("b", outside+"/a"), hardLink("c", "b")},
		} {
			n.wantConfined(t, entries)
			n.wantConfined(t, entries[:1], entries[1:])
		}
	}
}

func TestRandomLayersStayInside(t *testing.T) {
	const trials = 200
	n := newNeighbours(t)
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	randomPath := func() string {
		return pick("", "", "a/", "b/", "a/b/", "../", "../outside/", n.outside+"/") +
			pick("a", "a", "b", "b", "outside", ".wh.a", ".wh.outside", opaqueWhiteout)
	}
	kinds := []byte{
		tar.TypeReg, tar.TypeDir, tar.TypeSymlink, tar.TypeSymlink, tar.TypeSymlink, tar.TypeLink, tar.TypeChar,
	}
	applied := 0
	for range trials {
		layers := make([][]entry, 1+random.IntN(3))
		for i := range layers {
			for range 1 + random.IntN(5) {
				target := pick(randomPath(), n.outside, "../outside")
				kind, mode := kinds[random.IntN(len(kinds))], random.Int64N(0o10000)
				layers[i] = append(layers[i], entry{kind, randomPath(), target, mode})
			}
		}
		if n.wantConfined(t, layers...) {
			applied++
		}
	}
	if applied < trials/4 {
		t.Errorf("only %d of %d images were unpacked to their end", applied, trials)
	}
}
