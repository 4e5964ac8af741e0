package host

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/busybox"
)

// isAboutUnit reports whether a line of the journal is a unit's own, or systemd's about it.
func isAboutUnit(line Line, unit string) bool {
	unit = strings.TrimSuffix(unit, ".service")
	return strings.HasPrefix(line.Text, unit+": ") || strings.HasPrefix(line.Text, "systemd: ") && strings.Contains(line.Text, " "+unit+".service")
}

func (m *Machine) journalPrinter(c *busybox.Call) func([]Line) error {
	return func(lines []Line) (err error) {
		if c.Has("r") {
			slices.Reverse(lines)
		}
		for _, line := range lines {
			_, err = fmt.Fprintf(c.Stdout, "%s %s %s", line.At.Format("Jan 02 15:04:05"), m.Name, line.Text)
		}
		return err
	}
}

var timeAgo = regexp.MustCompile(`^-?(\d+) ?([smh])[a-z]*(?: ago)?$`)

func (m *Machine) journalctl(c *busybox.Call) error {
	var since time.Time
	if ago := timeAgo.FindStringSubmatch(c.Value("S")); ago != nil {
		d, _ := time.ParseDuration(ago[1] + ago[2]) // one that is too long counts as none
		since = time.Now().Add(-d)
	} else if c.Has("S") {
		return c.Unsupported(`a --since that is not like "10 min ago"`)
	} else if c.Has("b") {
		since = m.Boot().Since
	}
	tail := -1
	if c.Has("f") {
		tail = 10
	}
	tail, badTail := c.Number("n", tail)
	pattern, badPattern := regexp.Compile(c.Value("g"))
	if err := cmp.Or(badTail, badPattern); err != nil {
		return err
	}
	return m.Journal.Read(c.Context(), ReadOptions{Tail: tail, Follow: c.Has("f"), Filter: func(line Line) bool {
		return (!c.Has("u") || isAboutUnit(line, c.Value("u"))) && !line.At.Before(since) && pattern.MatchString(line.Text)
	}}, m.journalPrinter(c))
}
