package shell

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// environment is a shell's variables, as the expand.WriteEnviron that expansions read and write.
type environment struct{ *shell }

func stringVariable(value string) expand.Variable {
	return expand.Variable{Set: true, Kind: expand.String, Str: value}
}

// lookUp returns a variable or a special parameter. It reports a guess if the real value may be another.
func (e environment) lookUp(name string) expand.Variable {
	index, err := strconv.Atoi(name)
	switch {
	case err == nil && index == 0:
		return stringVariable(e.name)
	case err == nil && index > 0 && index <= len(e.params):
		return stringVariable(e.params[index-1])
	case err == nil:
		return expand.Variable{}
	case strings.HasPrefix(name, "HOME "):
		// Without this answer, expandUser in mvdan.cc/sh/v3/expand/expand.go would look ~user up on the real machine.
		return stringVariable("~" + strings.TrimPrefix(name, "HOME "))
	}
	switch name {
	case "@", "*":
		return expand.Variable{Set: true, Kind: expand.Indexed, List: append([]string{}, e.params...)}
	case "#":
		return stringVariable(strconv.Itoa(len(e.params)))
	case "?":
		return stringVariable(strconv.Itoa(e.status))
	case "$":
		return stringVariable(strconv.Itoa(e.pid))
	case "!":
		if e.lastJob > 0 {
			return stringVariable(strconv.Itoa(e.lastJob))
		}
	case "PWD":
		return stringVariable(e.p.Files.Dir)
	case "RANDOM":
		e.p.NoteGuess("chance")
		e.changes++
		return stringVariable(strconv.Itoa(rand.IntN(1 << 15)))
	case "SECONDS", "PIPESTATUS", "BASH_SOURCE", "BASH_REMATCH", "UID", "EUID":
		e.p.NoteGuess("a variable of bash")
	case "IFS":
		return e.vars[name]
	}
	v := e.vars[name]
	if what, ok := e.p.job.StandIns[name]; ok {
		e.p.NoteGuess(what)
	} else if !v.Declared() && e.p.job.mayInherit(name) {
		e.p.NoteGuess("a variable that its image may set")
	}
	return v
}

// mayInherit reports whether the container's real image may set a variable that the job's environment lacks.
func (j *job) mayInherit(name string) bool {
	return j.needsImage.Load() || j.ImageMaySet != nil && j.ImageMaySet(name)
}

func (e environment) Each(yield func(string, expand.Variable) bool) { maps.All(e.vars)(yield) }

func (e environment) Set(name string, v expand.Variable) error {
	old := e.vars[name]
	switch {
	case old.ReadOnly:
		return fmt.Errorf("%s: is read only", name)
	case v.Kind != expand.String && v.Set:
		return e.p.Unsupported("an array")
	case len(v.Str) > maxValueSize:
		return e.p.killForMemory()
	case old.Str != v.Str:
		e.changes++
	}
	v.Exported = v.Set && (old.Exported || e.options['a'])
	e.p.work(len(v.Str) / bytesPerUnit)
	return e.store(name, v)
}

// costOf returns the bytes to charge for a variable. One that is not declared costs nothing.
func costOf(name string, v expand.Variable) int64 {
	if !v.Declared() {
		return 0
	}
	return int64(variableCost + len(name) + len(v.Str))
}

// store is the one place where variables change. If there is no room for the new value, the process is ended.
func (sh *shell) store(name string, v expand.Variable) error {
	if err := sh.p.charge(&sh.stateMemory, costOf(name, v)-costOf(name, sh.vars[name])); err != nil {
		return err
	}
	if v.Declared() {
		sh.vars[name] = v
	} else {
		delete(sh.vars, name)
	}
	return nil
}

func (sh *shell) setString(name, value string) {
	sh.abortOnError(environment{sh}.Set(name, stringVariable(value)))
}

// restore takes back an assignment that was for one command only. If nothing else has changed since the count of
// changes was taken, the assignment does not count as one either.
func (sh *shell) restore(name string, v expand.Variable, changes int) {
	_ = sh.store(name, v) // if this fails the process has been ended
	if sh.changes == changes+1 {
		sh.changes = changes
	}
}

func (sh *shell) updateVariable(name string, change func(*expand.Variable)) {
	v := sh.vars[name]
	change(&v)
	_ = sh.store(name, v) // if this fails the process has been ended
}

// environment returns the exported variables.
func (sh *shell) environment() (env []string) {
	var names []string
	size := 0
	for name, v := range sh.vars {
		if v.Exported && v.Set {
			names = append(names, name)
			size += len(name) + len(v.Str)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		env = append(env, name+"="+sh.vars[name].Str)
	}
	sh.p.work(len(sh.vars)/variablesPerUnit + size/bytesPerUnit)
	return env
}

func (sh *shell) assign(a *syntax.Assign) {
	if a.Array != nil || a.Index != nil {
		sh.abort(sh.p.Unsupported("an array"))
		return
	}
	value := sh.literal(a.Value)
	if a.Append {
		value = sh.vars[a.Name.Value].Str + value
	}
	if !sh.halted() {
		sh.setString(a.Name.Value, value)
	}
}

// declare implements export, readonly and local.
func (sh *shell) declare(c *syntax.DeclClause) {
	kind := c.Variant.Value
	if len(c.Args) == 0 {
		sh.execute([]string{"env"}, false)
	}
	for _, a := range c.Args {
		assignments := []*syntax.Assign{a}
		if a.Name == nil { // the words are the result of an expansion
			assignments = nil
			for _, word := range sh.fields(a.Value) {
				name, value, valued := strings.Cut(word, "=")
				quoted := &syntax.Word{Parts: []syntax.WordPart{&syntax.SglQuoted{Value: value}}}
				assignment := &syntax.Assign{Name: &syntax.Lit{Value: name}, Value: quoted, Naked: !valued}
				assignments = append(assignments, assignment)
			}
		}
		for _, a := range assignments {
			sh.declareOne(kind, a)
		}
	}
	sh.setStatus(true)
}

func (sh *shell) declareOne(kind string, a *syntax.Assign) {
	name := a.Name.Value
	if !syntax.ValidName(name) {
		sh.abort(sh.p.Unsupported("this use of " + kind))
		return
	}
	isLocal := kind != "export" && kind != "readonly" && sh.shadowed != nil
	_, alreadyLocal := sh.shadowed[name]
	if isLocal && !alreadyLocal {
		if sh.p.charge(&sh.stateMemory, costOf(name, sh.vars[name])) != nil {
			return
		}
		sh.shadowed[name] = sh.vars[name]
	}
	if !a.Naked {
		sh.assign(a)
	}
	sh.updateVariable(name, func(v *expand.Variable) {
		v.Exported = v.Exported || kind == "export"
		v.ReadOnly = v.ReadOnly || kind == "readonly"
	})
}
