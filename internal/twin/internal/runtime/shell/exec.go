package shell

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/expand"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

// exec runs the program or script that Args names, in this process, and returns its status.
func (p *Process) exec() int {
	name := p.Args[0]
	if p.depth > maxDepth {
		return p.Fail(errors.New("too deeply nested"))
	}
	if command := p.system.imageProgram(name); command != nil {
		return p.Fail(command(p))
	}
	if command := p.system.find(name); command != nil {
		return p.Fail(command(p))
	}
	for _, file := range candidates(name, p.Env) {
		if isFile(p.Files, file) {
			return p.execFile(file)
		}
	}
	if p.system.LacksProgram(name, p.Env, p.Files.Dir) {
		fmt.Fprintf(p.Stderr, "sh: %s: %s\n", name, cmp.Or(whyNotSimulated(name), "not found"))
		return statusNotFound
	}
	what := "another program"
	if slices.Contains(strings.FieldsFunc(p.job.PublicText, isWordSeparator), name) {
		what = "the program " + name
	}
	_ = p.Unsupported(what)
	const notFound = "not found (the simulated shell lists its programs with: help)"
	fmt.Fprintf(p.Stderr, "sh: %s: %s\n", name, cmp.Or(whyNotSimulated(name), notFound))
	return statusNotFound
}

func isWordSeparator(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(";&|()`'\"", r) }

// candidates returns the files that a command's name may refer to, in the order of PATH.
func candidates(name string, env []string) (files []string) {
	if strings.Contains(name, "/") {
		return []string{name}
	}
	for dir := range strings.SplitSeq(expand.ListEnviron(env...).Get("PATH").String(), ":") {
		files = append(files, path.Join(dir, name))
	}
	return files
}

func (s *System) imageProgram(program string) Command {
	if s.Image == nil {
		return nil
	}
	return s.Image.Program(program)
}

// LacksProgram reports whether the real container would certainly not find a program, from a working directory and
// with the PATH in env. The simulation may have the program all the same.
func (s *System) LacksProgram(program string, env []string, dir string) bool {
	if s.Image == nil {
		return false
	}
	view := s.Files
	view.Dir = path.Join("/", dir)
	files := candidates(program, env)
	for i := range files {
		files[i] = view.Abs(files[i])
	}
	return !slices.ContainsFunc(files, s.FileExists) && s.Image.Lacks(files)
}

// FileExists reports whether the system has a file or a directory of a name. It never reports a guess.
func (s *System) FileExists(name string) bool { return isFile(s.Files, name) }

func isFile(files vfs.FS, name string) bool {
	files.OnGuess = nil
	_, err := files.Stat(name)
	return err == nil
}

// execFile runs a script with the interpreter that its first line names, or else with the shell.
func (p *Process) execFile(file string) int {
	script, readErr := p.Files.ReadFile(file)
	info, statErr := p.Files.Stat(file)
	if readErr != nil || statErr != nil || info.Mode()&0o111 == 0 {
		fmt.Fprintf(p.Stderr, "sh: %s: Permission denied\n", file)
		return statusNotExecutable
	}
	interpreter := []string{"sh"}
	firstLine, _, _ := strings.Cut(script, "\n")
	if shebang, ok := strings.CutPrefix(firstLine, "#!"); ok && strings.TrimSpace(shebang) != "" {
		interpreter = strings.Fields(shebang)
	}
	p.Args = slices.Concat(interpreter, []string{file}, p.Args[1:])
	p.depth++
	return p.exec()
}
