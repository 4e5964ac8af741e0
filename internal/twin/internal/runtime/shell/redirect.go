package shell

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// descriptors is a shell's open files, by number.
type descriptors [10]struct {
	in  io.Reader
	out io.Writer
}

func descriptorsOf(stdio Stdio) (d descriptors) {
	d[0].in, d[1].out, d[2].out = stdio.In, stdio.Out, stdio.Err
	return d
}

func (d *descriptors) stdio() Stdio { return Stdio{d[0].in, d[1].out, d[2].out} }

// runRedirected runs a statement's command with its redirections. The redirections of a bare exec stay in force.
func (sh *shell) runRedirected(s *syntax.Stmt, last bool) {
	call, ok := s.Cmd.(*syntax.CallExpr)
	isBareExec := ok && len(call.Args) == 1 && call.Args[0].Lit() == "exec"
	if !isBareExec && len(s.Redirs) > 0 {
		defer func(outer descriptors) { sh.files = outer }(sh.files)
	}
	for _, r := range s.Redirs {
		if err := sh.redirect(r); err != nil {
			sh.printError(err)
			sh.status = 1
			return
		}
	}
	if !sh.halted() {
		sh.command(s.Cmd, last)
	}
}

// descriptor parses the number of a file descriptor. Only 0 to 9 are simulated.
func (sh *shell) descriptor(word string) (int, error) {
	if len(word) != 1 || word[0] < '0' || word[0] > '9' {
		return 0, sh.p.Unsupported("this redirection")
	}
	return int(word[0] - '0'), nil
}

// redirect applies one redirection to the shell's descriptors.
func (sh *shell) redirect(r *syntax.Redirect) (err error) {
	n := 1
	if r.N != nil {
		n, err = sh.descriptor(r.N.Value)
		if err != nil {
			return err
		}
	} else if strings.HasPrefix(r.Op.String(), "<") {
		n = 0
	}
	file := &sh.files[n]
	if r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc {
		file.in = strings.NewReader(sh.hereDocument(r))
		return nil
	}
	word := sh.literal(r.Word)
	if strings.HasPrefix(word, "/dev/tcp/") || strings.HasPrefix(word, "/dev/udp/") {
		return sh.p.Unsupported("/dev/tcp")
	}
	switch r.Op {
	case syntax.WordHdoc:
		file.in = strings.NewReader(word + "\n")
	case syntax.DplIn, syntax.DplOut:
		if word == "-" {
			file.in, file.out = nil, nil
			return nil
		}
		from, err := sh.descriptor(word)
		if err == nil {
			*file = sh.files[from]
		}
		return err
	case syntax.RdrIn:
		file.in, err = sh.p.Files.Open(word)
		if err != nil {
			return fmt.Errorf("can't open %s: %w", word, err)
		}
	case syntax.RdrOut, syntax.RdrClob, syntax.AppOut, syntax.RdrAll, syntax.AppAll:
		out, err := sh.p.create(word, r.Op == syntax.AppOut || r.Op == syntax.AppAll, sh.files.stdio())
		if err != nil {
			return err
		}
		file.out = out
		if r.Op == syntax.RdrAll || r.Op == syntax.AppAll {
			sh.files[2].out = out
		}
	default:
		return sh.p.Unsupported("this redirection")
	}
	return nil
}

var leadingTabs = regexp.MustCompile(`(?m)^\t+`)

// hereDocument returns the body of a here-document, which is expanded unless its delimiter is quoted.
func (sh *shell) hereDocument(r *syntax.Redirect) (body string) {
	delimiter := r.Word.Lit()
	isQuoted := delimiter == "" || strings.Contains(delimiter, `\`)
	if r.Hdoc != nil && isQuoted {
		body = r.Hdoc.Lit()
	} else if r.Hdoc != nil && sh.expansionFits(r.Hdoc) {
		var err error
		body, err = expand.Document(sh.expansion(), r.Hdoc)
		sh.abortOnError(err)
	}
	if r.Op == syntax.DashHdoc {
		return leadingTabs.ReplaceAllString(body, "")
	}
	return body
}
