package shell

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

// exec runs the program that Args name, in this process.
func (p *Process) exec() int {
	name := p.Args[0]
	if p.depth > maxDepth {
		return p.Fail(errors.New("too deeply nested"))
	}
	if command := p.system.find(name); command != nil {
		return p.Fail(command(p))
	}
	for _, file := range p.candidates(name) {
		if isFile(p.Files, file) {
			return p.execFile(file)
		}
	}
	what := "another program"
	if slices.Contains(strings.FieldsFunc(p.job.PublicText, isWordSeparator), name) {
		what = "the program " + name
	}
	_ = p.Unsupported(what)
	fmt.Fprintf(p.Stderr, "sh: %s: not found (the simulated shell lists its programs with: help)\n", name)
	return statusNotFound
}

func isWordSeparator(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(";&|()`'\"", r) }

func (p *Process) candidates(name string) (files []string) {
	if strings.Contains(name, "/") {
		return []string{name}
	}
	for dir := range strings.SplitSeq(p.Getenv("PATH"), ":") {
		files = append(files, path.Join(dir, name))
	}
	return files
}

// FileExists reports whether there is something of that name.
func (s *System) FileExists(name string) bool { return isFile(s.Files, name) }

func isFile(files vfs.FS, name string) bool {
	files.OnGuess = nil
	_, err := files.Stat(name)
	return err == nil
}

func (p *Process) execFile(file string) int {
	script, err := p.Files.ReadFile(file)
	if info, unseen := p.Files.Stat(file); cmp.Or(err, unseen) != nil || info.Mode()&0o111 == 0 {
		fmt.Fprintf(p.Stderr, "sh: %s: Permission denied\n", file)
		return statusNotExecutable
	}
	interpreter := []string{"sh"}
	if line, _, _ := strings.Cut(script, "\n"); strings.HasPrefix(line, "#!") && len(strings.Fields(line[2:])) > 0 {
		interpreter = strings.Fields(line[2:])
	}
	p.Args, p.depth = slices.Concat(interpreter, []string{file}, p.Args[1:]), p.depth+1
	return p.exec()
}
