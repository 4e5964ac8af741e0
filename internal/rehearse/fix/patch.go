package fix

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/rehearse/fix/yamltext"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// patch is a unified diff of some files.
//
// It has no "diff --git" lines. With them, git apply would take the paths to start at the top of the repository, and
// would pass over those outside the working directory without a word.
type patch struct {
	text string
	// directory is where the paths start, if that is not the working directory.
	directory    string
	changedLines int
}

// patchTo returns the patch from the user's files to edited ones. It fails if that would show a credential.
func (w *workspace) patchTo(edited map[string]*yamltext.File) (patch, error) {
	paths := slices.DeleteFunc(slices.Sorted(maps.Keys(edited)), func(path string) bool {
		return edited[path] == w.files[path]
	})
	directory, names, err := relativeNames(paths)
	if err != nil {
		return patch{}, err
	}
	p := patch{directory: directory}
	for i, path := range paths {
		hunks, changed, err := unifiedDiff(w.linesOf(w.files[path]), w.linesOf(edited[path]))
		if err != nil {
			return patch{}, fmt.Errorf("%s: %w", path, err)
		}
		if changed > 0 {
			p.text += fmt.Sprintf("--- %s\n+++ %s\n%s", headerName("a/"+names[i]), headerName("b/"+names[i]), hunks)
			p.changedLines += changed
		}
	}
	if credential.MaskText(p.text) != p.text { // a report would alter it
		return patch{}, errShowsCredential
	}
	return p, nil
}

func (w *workspace) linesOf(file *yamltext.File) []line {
	var lines []line
	inObjects := file.CredentialLines()
	for text := range strings.Lines(string(file.Text())) {
		inObject := inObjects[len(lines)+1]
		isSecret := func() bool { return inObject || w.known.Mask(text) != text }
		lines = append(lines, line{text: text, isSecret: isSecret})
	}
	return lines
}

// relativeNames returns the names of files within the working directory, or else within the nearest directory that
// holds them all. git apply takes no path that leaves its directory, or that leads through a symbolic link.
func relativeNames(paths []string) (directory string, names []string, err error) {
	here, err := realPath(".")
	if err != nil {
		return "", nil, err
	}
	var files []string
	for _, path := range paths {
		file, err := realPath(path)
		if err != nil {
			return "", nil, err
		}
		if slices.Contains(files, file) {
			return "", nil, errors.New(path + " is given under two names")
		}
		files = append(files, file)
	}
	within := func(dir string) []string {
		return textfmt.Each(files, func(file string) string {
			name, _ := filepath.Rel(dir, file) // both are absolute
			return filepath.ToSlash(name)
		})
	}
	isOutside := func(name string) bool { return !filepath.IsLocal(name) }
	if !slices.ContainsFunc(within(here), isOutside) {
		return "", within(here), nil
	}
	top := filepath.Dir(files[0])
	for slices.ContainsFunc(within(top), isOutside) {
		top = filepath.Dir(top)
	}
	directory, err = filepath.Rel(here, top)
	return directory, within(top), err
}

func realPath(path string) (string, error) {
	if !filepath.IsAbs(path) {
		here, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = here + string(filepath.Separator) + path // Join would resolve a ".." before the links that precede it
	}
	return filepath.EvalSymlinks(path)
}

// headerName writes a file's name as git does: quoted as in C if it has special bytes, and ended by a tab if it has
// spaces.
func headerName(name string) string {
	var quoted strings.Builder
	for _, b := range []byte(name) {
		if b < ' ' || b > '~' || b == '"' || b == '\\' {
			fmt.Fprintf(&quoted, `\%03o`, b)
		} else {
			quoted.WriteByte(b)
		}
	}
	switch {
	case quoted.String() != name:
		return `"` + quoted.String() + `"`
	case strings.Contains(name, " "):
		return name + "\t"
	}
	return name
}
