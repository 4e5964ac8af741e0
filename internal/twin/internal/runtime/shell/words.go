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

// expansion returns the configuration for expanding words with this shell's variables, options and files.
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

// substitute runs the commands of $(...) in a subshell, and writes their output to w.
func (sh *shell) substitute(w io.Writer, c *syntax.CmdSubst) error {
	pipe := NewPipe()
	defer pipe.Close()
	sub, run := sh.subshell(sh.p.ctx, func(sub *shell) {
		if file := onlyReadsFile(c); file != nil {
			sub.execute([]string{"cat", sub.literal(file)}, false)
		} else {
			sub.list(c.Stmts)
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

// onlyReadsFile returns the file's name if a substitution is $(<file), and otherwise nil.
func onlyReadsFile(c *syntax.CmdSubst) *syntax.Word {
	if len(c.Stmts) != 1 || c.Stmts[0].Cmd != nil {
		return nil
	}
	redirects := c.Stmts[0].Redirs
	if len(redirects) != 1 || redirects[0].Op != syntax.RdrIn {
		return nil
	}
	return redirects[0].Word
}

// abortOnError aborts the script if an expansion has failed. Only an unset variable is sure to fail in a real shell.
func (sh *shell) abortOnError(err error) {
	if err == nil {
		return
	}
	if _, unset := errors.AsType[expand.UnsetParameterError](err); !unset {
		sh.p.NoteGuess("an expansion that fails here")
	}
	sh.abort(err)
}

// fields expands words into the arguments of a command. After an error it returns nil.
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

// literal expands a word without splitting it or matching it against file names.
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

// matches reports whether a value matches a pattern, as in case.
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
