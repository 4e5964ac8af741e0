package host

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/busybox"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

// isAboutUnit reports whether a line of the journal comes from a unit, or from systemd about that unit.
func isAboutUnit(line Line, unit string) bool {
	unit = strings.TrimSuffix(unit, ".service")
	if strings.HasPrefix(line.Text, unit+": ") {
		return true
	}
	return strings.HasPrefix(line.Text, "systemd: ") && strings.Contains(line.Text, " "+unit+".service")
}

// journalPrinter returns a function that prints lines as journalctl does.
func (m *Machine) journalPrinter(c *busybox.Call) func([]Line) error {
	return func(lines []Line) (err error) {
		if c.Has("r") {
			slices.Reverse(lines)
		}
		for _, line := range lines {
			_, err = io.WriteString(c.Stdout, m.format(line))
		}
		return err
	}
}

func (m *Machine) format(line Line) string {
	return fmt.Sprintf("%s %s %s", line.At.Format("Jan 02 15:04:05"), m.Name, line.Text)
}

// addLogFile adds a file that shows the journal, for those who have only the node's files. If unit is not empty, the
// file shows only that unit's lines.
func (m *Machine) addLogFile(name, unit string) {
	m.Root.Put(name, vfs.NewDevice(vfs.Device{Open: func() io.Reader {
		var text strings.Builder
		lines, _, _ := m.Journal.after(0)
		for _, line := range lines {
			if unit == "" || isAboutUnit(line, unit) {
				text.WriteString(m.format(line))
			}
		}
		return strings.NewReader(text.String())
	}}))
}

var timeAgo = regexp.MustCompile(`^-?(\d+) ?([smh])[a-z]*(?: ago)?$`)

const journalctlOptions = "u|unit= n|lines= f|follow r|reverse S|since= g|grep= b|boot e x l no-pager"

// journalctl is the program of that name.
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
	tail, err := c.Number("n", tail)
	if err != nil {
		return err
	}
	pattern, err := regexp.Compile(c.Value("g"))
	if err != nil {
		return err
	}
	filter := func(line Line) bool {
		unitMatches := !c.Has("u") || isAboutUnit(line, c.Value("u"))
		return unitMatches && !line.At.Before(since) && pattern.MatchString(line.Text)
	}
	return m.Journal.Read(c.Context(), ReadOptions{Tail: tail, Follow: c.Has("f"), Filter: filter}, m.journalPrinter(c))
}
