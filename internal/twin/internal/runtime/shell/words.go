package shell

import (
	"errors"
	"io"
	"io/fs"
	"regexp"
	"slices"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"
)

func (sh *shell) expansion() *expand.Config {
	config := &expand.Config{
		Env: environment{sh}, NoUnset: sh.options['u'], CmdSubst: sh.substitute,
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return "", sh.p.Unsupported("process substitution") },
	}
	if !sh.options['f'] {
		config.ReadDir2 = func(dir string) (entries []fs.DirEntry, err error) {
			infos, err := sh.p.Files.ReadDir(dir)
			for _, info := range infos {
				entries = append(entries, fs.FileInfoToDirEntry(info))
			}
			return entries, err
		}
	}
	return config
}

func (sh *shell) substitute(w io.Writer, c *syntax.CmdSubst) error {
	pipe := NewPipe()
	defer pipe.Close()
	sub, run := sh.subshell(sh.p.ctx, func(sub *shell) {
		if s := c.Stmts; len(s) == 1 && s[0].Cmd == nil && len(s[0].Redirs) == 1 && s[0].Redirs[0].Op == syntax.RdrIn {
			sub.execute([]string{"cat", sub.literal(s[0].Redirs[0].Word)}, false)
		} else {
			sub.list(s)
		}
	})
	sub.files[1].out = pipe
	go func() {
		defer pipe.Close()
		run()
	}()
	output, err := sh.p.ReadAll(sh.p.reader(pipe))
	if err == nil {
		err = sh.allocateExpansion(output)
	}
	if err == nil {
		<-sub.p.done
		sh.status = sub.p.status
		_, err = io.WriteString(w, output)
	}
	return err
}

// abortOnError aborts the script on an error of expansion.
func (sh *shell) abortOnError(err error) {
	if err == nil {
		return
	}
	if _, unset := errors.AsType[expand.UnsetParameterError](err); !unset {
		sh.p.NoteGuess("an expansion that fails here")
	}
	sh.abort(err)
}

func (sh *shell) fields(words ...*syntax.Word) (fields []string) {
	if slices.ContainsFunc(words, func(word *syntax.Word) bool { return !sh.expansionFits(word) }) {
		return nil
	}
	for field, err := range expand.FieldsSeq(sh.expansion(), words...) {
		if err == nil {
			err = sh.p.charge(&sh.p.scratch, int64(len(field))) // braces and wildcards repeat a word
		}
		if err != nil {
			sh.abortOnError(err)
			return nil
		}
		fields = append(fields, field)
	}
	return fields
}

func (sh *shell) literal(word *syntax.Word) string {
	if word != nil && !sh.expansionFits(word) {
		return ""
	}
	value, err := expand.Literal(sh.expansion(), word)
	sh.abortOnError(err)
	return value
}

func (sh *shell) arithmetic(expr syntax.ArithmExpr) int {
	if expr != nil && !sh.expansionFits(expr) {
		return 0
	}
	value, err := expand.Arithm(sh.expansion(), expr)
	sh.abortOnError(err)
	return value
}

func (sh *shell) matches(value string, glob *syntax.Word) bool {
	if !sh.expansionFits(glob) {
		return false
	}
	expanded, err := expand.Pattern(sh.expansion(), glob)
	sh.abortOnError(err)
	expr, err := pattern.Regexp(expanded, pattern.EntireString)
	if err != nil {
		return value == expanded
	}
	matched, _ := regexp.MatchString(expr, value)
	return matched
}
