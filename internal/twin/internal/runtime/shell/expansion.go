package shell

import (
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// mvdan.cc/sh/v3/expand/expand.go builds a word of any size. The checks of this file come before it does.

// allocateExpansion charges the process for a value that an expansion is about to copy, and perhaps to split.
func (sh *shell) allocateExpansion(value string) error {
	separators := " \t\n"
	if ifs := sh.vars["IFS"]; ifs.Set {
		separators = ifs.Str
	}
	return sh.p.Allocate(splitCost(value, separators))
}

// Get returns a variable for an expansion. If there is no room for the value, it ends the process and returns an
// empty one.
func (e environment) Get(name string) expand.Variable {
	v := e.lookUp(name)
	if name == "IFS" || name == "PWD" { // every expansion asks for these
		return v
	}
	if e.allocateExpansion(v.Str) != nil {
		return stringVariable("")
	}
	for _, item := range v.List {
		if e.allocateExpansion(item) != nil {
			return stringVariable("")
		}
	}
	return v
}

// expansionFits reports whether there is room for what each ${name//pattern/replacement} below root could make.
// That is the one expansion which multiplies the sizes of two values. If there is no room, it ends the process.
func (sh *shell) expansionFits(root syntax.Node) (fits bool) {
	fits = true
	syntax.Walk(root, func(node syntax.Node) bool {
		if param, ok := node.(*syntax.ParamExp); ok && param.Repl != nil && param.Repl.All {
			fits = fits && sh.p.CheckSize(sh.largestParam(param)) == nil
		}
		_, runsByItself := node.(*syntax.CmdSubst)
		return fits && !runsByItself
	})
	return fits
}

// largestParam returns how large a parameter's expansion can be.
func (sh *shell) largestParam(param *syntax.ParamExp) int {
	value := strings.Join(sh.params, " ")
	if param.Param != nil && syntax.ValidName(param.Param.Value) {
		value = sh.vars[param.Param.Value].Str
	}
	if param.Repl == nil || param.Repl.With == nil || param.Repl.Orig == nil {
		return len(value)
	}
	matches := 1
	if param.Repl.All {
		matches = len(value)
		if pattern := param.Repl.Orig.Lit(); pattern != "" && !strings.ContainsAny(pattern, `*?[\`) {
			matches = strings.Count(value, pattern)
		}
	}
	return len(value) + matches*min(sh.largestWord(param.Repl.With), maxValueSize)
}

// largestWord returns how large a word's expansion can be. It leaves out the output of commands in the word, which
// is not known yet.
func (sh *shell) largestWord(word *syntax.Word) (size int) {
	syntax.Walk(word, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Lit:
			size += len(node.Value)
		case *syntax.SglQuoted:
			size += len(node.Value)
		case *syntax.ParamExp:
			size += sh.largestParam(node)
			return false
		}
		return true
	})
	return size
}
