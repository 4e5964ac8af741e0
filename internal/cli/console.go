package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/render"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
	"github.com/kubedry/kubedry/internal/twin"
)

// console is how a command talks to its user. Results go to Out, and everything else to ErrOut.
type console struct {
	genericiooptions.IOStreams
	// exitStatus is the process's exit status, unless the command returns an error.
	exitStatus int
	// saying keeps the lines of several goroutines apart.
	saying sync.Mutex
}

// say writes a line that is not part of the result, with any credentials in it masked.
func (con *console) say(text string) {
	con.saying.Lock()
	defer con.saying.Unlock()
	fmt.Fprintln(con.ErrOut, textfmt.Printable(credential.MaskText(text)))
}

// confirm asks a question unless yes is set. It returns how the user agreed, or "" if the user did not.
func (con *console) confirm(ctx context.Context, yes bool, question string) (string, error) {
	if yes {
		return "by --yes", nil
	}
	if !isTerminal(con.In) {
		return "", errors.New(
			"there is no terminal to confirm at, so nothing was written. To go ahead without one, give --yes")
	}
	fmt.Fprintf(con.ErrOut, "\n%s [y/N] ", textfmt.Printable(question))
	answer, _ := interruptible(ctx, func() (string, error) { return bufio.NewReader(con.In).ReadString('\n') })
	answer = strings.ToLower(strings.TrimSpace(answer))
	if answer == "y" || answer == "yes" {
		return "at the terminal", nil
	}
	return "", ctx.Err()
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// terminalOf describes the terminal that w writes to. The width is zero if w is not a terminal.
func terminalOf(w io.Writer) render.Terminal {
	if !isTerminal(w) || os.Getenv("TERM") == "dumb" {
		return render.Terminal{}
	}
	width, _, _ := term.GetSize(int(w.(*os.File).Fd()))
	if width <= 0 {
		width = 80
	}
	return render.Terminal{Width: width, Colour: os.Getenv("NO_COLOR") == ""}
}

// progressLine is one line that is rewritten in place. Its zero value writes nothing.
type progressLine struct {
	out   io.Writer
	width int
}

// progressLine returns a line on standard error. It writes nothing if that is not a terminal.
func (con *console) progressLine() progressLine {
	return progressLine{out: con.ErrOut, width: terminalOf(con.ErrOut).Width}
}

// progressLineUnless is progressLine for work that may write to standard error itself, which would garble the line.
func (con *console) progressLineUnless(otherOutput bool) progressLine {
	if otherOutput {
		return progressLine{}
	}
	return con.progressLine()
}

func (p progressLine) showTwin(now twin.Progress) {
	switch {
	case now.Phase == "":
		p.clear()
	case now.Total > 0:
		const format = "%s %d of %d MiB, %s"
		line := fmt.Sprintf(format, bar(now.Done, now.Total), now.Done>>20, now.Total>>20, now.Phase)
		p.write(textfmt.Printable(line))
	default:
		p.write(textfmt.Printable(fmt.Sprintf("%s: %s of cluster time", now.Phase, report.Duration(now.Played))))
	}
}

func (p progressLine) showBar(done, total int) {
	p.write(fmt.Sprintf("%s %d of %d", bar(int64(done), int64(total)), done, total))
}

func bar(done, total int64) string {
	const width = 30
	full := int(width * min(done, total) / max(1, total))
	return "[" + strings.Repeat("=", full) + strings.Repeat(" ", width-full) + "]"
}

func (p progressLine) clear() { p.write("") }

func (p progressLine) write(text string) {
	if p.width > 0 {
		_, _ = io.WriteString(p.out, "\r"+ansi.EraseLineRight+ansi.Truncate(text, p.width-1, ""))
	}
}
