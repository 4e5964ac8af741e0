package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin"
)

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// terminalOf describes w. Its width is zero if it is not a terminal.
func terminalOf(w io.Writer) report.Terminal {
	if !isTerminal(w) || os.Getenv("TERM") == "dumb" {
		return report.Terminal{}
	}
	width, _, _ := term.GetSize(int(w.(*os.File).Fd()))
	if width <= 0 {
		width = 80
	}
	return report.Terminal{Width: width, Colour: os.Getenv("NO_COLOR") == ""}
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
	p.write(report.Printable(fmt.Sprintf("%s: %s of cluster time", now.Phase, report.Duration(now.Played))))
}

func (p progressLine) clear() { p.write("") }

func (p progressLine) write(text string) {
	if p.width > 0 {
		_, _ = io.WriteString(p.out, "\r"+ansi.EraseLineRight+ansi.Truncate(text, p.width-1, ""))
	}
}
