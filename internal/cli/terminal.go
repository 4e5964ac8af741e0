package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/kubedry/kubedry/internal/render"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/wake"
)

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// terminalOf describes w. Its width is zero if it is not a terminal.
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

// progressLine is one line that is rewritten in place. It does nothing off a terminal.
type progressLine struct {
	out   io.Writer
	width int
}

func newProgressLine(out io.Writer, wanted bool) progressLine {
	if !wanted {
		return progressLine{}
	}
	return progressLine{out, terminalOf(out).Width}
}

func (p progressLine) show(now twin.Progress) {
	p.write(textfmt.Printable(fmt.Sprintf("%s: %s of cluster time", now.Phase, report.Duration(now.Played))))
}

func (p progressLine) bar(done, total int) {
	const width = 30
	full := width * done / max(1, total)
	p.write(fmt.Sprintf("[%s%s] %d of %d", strings.Repeat("=", full), strings.Repeat(" ", width-full), done, total))
}

func (p progressLine) clear() { p.write("") }

func (p progressLine) write(text string) {
	if p.width > 0 {
		_, _ = io.WriteString(p.out, "\r"+ansi.EraseLineRight+ansi.Truncate(text, p.width-1, ""))
	}
}

// ask returns how a question was answered with yes, or nothing if it was not.
func (f *rehearsalFlags) ask(ctx context.Context, yes bool, question string) (string, error) {
	if yes {
		return "by --yes", nil
	}
	if !isTerminal(f.streams.In) {
		return "", errors.New("there is no terminal to confirm at, so nothing was written. To go ahead without one, give --yes")
	}
	fmt.Fprintf(f.streams.ErrOut, "\n%s [y/N] ", textfmt.Printable(question))
	answer, _ := wake.Unless(ctx, func() (string, error) { return bufio.NewReader(f.streams.In).ReadString('\n') })
	if slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
		return "at the terminal", nil
	}
	return "", ctx.Err()
}
