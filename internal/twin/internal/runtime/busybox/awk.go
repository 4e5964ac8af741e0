package busybox

import (
	"regexp"
	"strings"

	awk "github.com/benhoyt/goawk/interp"
	awkparser "github.com/benhoyt/goawk/parser"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
)

// unsupportedAwk matches a program, as its parser prints it, that has a loop or a function or reads the environment.
var unsupportedAwk = regexp.MustCompile(`(?m)^\s*(while|do|for|function) |\bENVIRON\[`)

const maxAwkProgramSize = 16 << 10

// runAwk implements awk with GoAWK, shut off from files and programs. It refuses loops and functions, because nothing
// could make one of those wait for the virtual clock.
func runAwk(c *Call) error {
	if len(c.Operands) == 0 || len(c.Operands[0]) > maxAwkProgramSize {
		return c.UnsupportedUsage()
	}
	source, ok := guardAwk(c.Operands[0])
	if !ok {
		return c.UnsupportedUsage()
	}
	guards := c.awkGuards()
	program, err := awkparser.ParseProgram([]byte(source), &awkparser.ParserConfig{Funcs: guards})
	if err != nil {
		return c.UnsupportedUsage()
	}
	input := ""
	if len(program.Actions)+len(program.End) > 0 || strings.Contains(program.String(), "getline") {
		input = c.allInput(c.Operands[1:])
	}
	config := &awk.Config{
		Stdin: strings.NewReader(input), Output: c.Stdout, Error: c.Stderr, Funcs: guards,
		Environ: []string{}, NoExec: true, NoFileReads: true, NoFileWrites: true,
	}
	if c.Has("F") {
		config.Vars = []string{"FS", unescape(c.Value("F"))}
	}
	for _, assignment := range c.options["v"] {
		name, value, _ := strings.Cut(assignment, "=")
		config.Vars = append(config.Vars, name, value)
	}
	status, err := awk.ExecProgram(program, config)
	if err != nil {
		return c.UnsupportedUsage()
	}
	return shell.StatusError(status)
}
