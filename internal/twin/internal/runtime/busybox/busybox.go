// Package busybox is the programs of the simulated shell. Each has the common
// options of its namesake, and says so when it is given one that it lacks.
package busybox

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/pflag"

	"github.com/kubedry/kubedry/internal/twin/internal/network"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
)

// Toolbox is what programs see around them, besides files and processes.
type Toolbox struct {
	Stack *network.Stack
	// Host is the node's own system, if chroot or nsenter can get there. HostRoot is where its files are mounted,
	// and SharesProcesses is set if a privileged container has the node's process 1.
	Host     *shell.System
	HostRoot string
	HostPID  bool
	// Resources describes the node.
	Resources func() Resources
	// ExtraPrograms has programs besides this package's.
	ExtraPrograms map[string]Program
}

// Resources is what a node has and uses, in bytes but for the cores.
type Resources struct {
	Cores, Memory, MemoryUsed, Disk, DiskUsed int64
}

// Program is a command that takes options.
type Program struct {
	// Options has a word for each: its names, parted by |, and = if it takes a value, or ? if one may be joined to it. The first
	// name is the one to ask for. With + first, options end at the first operand. If it is empty all arguments are operands.
	Options string
	Run     func(*Call) error
}

var programs map[string]Program

func init() { // some of them look others up
	programs = map[string]Program{}
	for _, group := range []map[string]Program{textPrograms, filterPrograms, filePrograms, diskPrograms, processPrograms, systemPrograms, networkPrograms} {
		maps.Copy(programs, group)
	}
}

// Lookup is that of a shell.System.
func (m *Toolbox) Lookup(name string) shell.Command {
	program, ok := m.ExtraPrograms[name]
	if !ok {
		if program, ok = programs[name]; !ok {
			return nil
		}
	}
	return func(p *shell.Process) error {
		c := &Call{Process: p, Operands: p.Args[1:], toolbox: m, name: name}
		if err := c.parse(program.Options); err != nil {
			return err
		}
		if err := program.Run(c); err != nil || !c.failed {
			return err
		}
		return shell.ExitStatus(1)
	}
}

// Call is one run of a program.
type Call struct {
	*shell.Process
	Operands []string
	toolbox  *Toolbox
	name     string
	options  map[string][]string
	failed   bool
}

// bareCount is the -5 of head -5.
var bareCount = regexp.MustCompile(`^-\d+$`)

func (c *Call) parse(spec string) error {
	if spec == "" {
		return nil
	}
	flags := pflag.NewFlagSet(c.name, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	spec, ordered := strings.CutPrefix(spec, "+")
	flags.SetInterspersed(!ordered)
	c.options = map[string][]string{}
	args := slices.Clone(c.Operands)
	for option := range strings.FieldsSeq(spec) {
		option, valued := strings.CutSuffix(option, "=")
		option, joined := strings.CutSuffix(option, "?")
		names := strings.Split(option, "|")
		for i, arg := range args {
			if value, _ := strings.CutPrefix(arg, "-"+names[0]); joined && value != arg && value != "" {
				args[i] = "-" + names[0] + "=" + value
			}
		}
		for _, name := range names {
			shorthand := ""
			if len(name) == 1 {
				shorthand = name
			}
			flags.FuncP(name, shorthand, "", func(value string) error {
				c.options[names[0]] = append(c.options[names[0]], value)
				return nil
			})
			if !valued {
				flags.Lookup(name).NoOptDefVal = "true"
			}
		}
	}
	if len(args) > 0 && bareCount.MatchString(args[0]) && flags.Lookup("lines") != nil {
		args[0] = "-n" + args[0][1:]
	}
	if err := flags.Parse(args); err != nil {
		return fmt.Errorf("%w (%w)", c.Unsupported("this option of "+c.name), err)
	}
	c.Operands = flags.Args()
	return nil
}

// Has reports whether an option was given.
func (c *Call) Has(option string) bool { return len(c.options[option]) > 0 }

// Value returns the last one that an option was given, or nothing.
func (c *Call) Value(option string) string {
	if values := c.options[option]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// Number returns an option's value, or fallback if it was not given.
func (c *Call) Number(option string, fallback int) (int, error) {
	if !c.Has(option) {
		return fallback, nil
	}
	n, err := strconv.Atoi(c.Value(option))
	if err != nil {
		return 0, c.UnsupportedUsage()
	}
	return n, nil
}

// UnsupportedUsage is the error for arguments that the simulation cannot follow, and the real program might.
func (c *Call) UnsupportedUsage() error { return c.Unsupported("this use of " + c.name) }

// Println writes a line of output.
func (c *Call) Println(words ...any) { fmt.Fprintln(c.Stdout, words...) }

// Printf writes output.
func (c *Call) Printf(format string, args ...any) { fmt.Fprintf(c.Stdout, format, args...) }

// Table writes rows in columns.
func (c *Call) Table(rows ...[]string) error {
	table := tabwriter.NewWriter(c.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}

// reportError reports an error, if there is one, after which the program goes on to fail in the end.
func (c *Call) reportError(err error) { c.failed = c.Fail(err) != 0 || c.failed }

// eachOperand does something to each operand, of which there must be one.
func (c *Call) eachOperand(do func(name string) error) error {
	if len(c.Operands) == 0 {
		return c.UnsupportedUsage()
	}
	for _, name := range c.Operands {
		if err := do(name); err != nil {
			c.reportError(fmt.Errorf("%s: %w", name, err))
		}
	}
	return nil
}

// eachInput reads each of the files, or else standard input.
func (c *Call) eachInput(files []string, read func(name string, r io.Reader) error) error {
	if len(files) == 0 {
		files = []string{"-"}
	}
	for _, name := range files {
		r, err := c.Open(name)
		if err == nil {
			err = read(name, r)
		}
		c.reportError(err)
	}
	return nil
}

const maxLineLength = 1 << 20

func lineScanner(r io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLineLength)
	return lines
}

// allInput returns what the files hold, one after another.
func (c *Call) allInput(files []string) string {
	var all strings.Builder
	_ = c.eachInput(files, func(_ string, r io.Reader) error {
		text, err := c.ReadAll(r)
		all.WriteString(text)
		return err
	})
	return all.String()
}

func splitLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	return lines
}
