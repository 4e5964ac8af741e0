package busybox

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"mvdan.cc/sh/v3/expand"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
)

var processPrograms = map[string]Program{
	"true":     {"", func(*Call) error { return nil }},
	"false":    {"", func(*Call) error { return shell.ExitStatus(1) }},
	"test":     {"", func(c *Call) error { return shell.Test(c.Process) }},
	"[":        {"", func(c *Call) error { return shell.Test(c.Process) }},
	"sleep":    {"", sleep},
	"env":      {"+i", env},
	"printenv": {"", printenv},
	"busybox":  {"", execOperands},
	"nohup":    {"", execOperands},
	"sudo":     {"+i s E", sudo},
	"timeout":  {"+s|signal=", timeout},
	"watch":    {"+n|interval=", watch},
	"xargs":    {"+r n= I=", xargs},
	"ps":       {"", listProcesses},
	"kill":     {"", kill},
	"pkill":    {"", kill},
	"killall":  {"", kill},
	"stress":   {"c|cpu= m|vm= vm-bytes= vm-hang= vm-keep t|timeout= v|verbose q|quiet", stress},
	"which":    {"", which},
	"help":     {"", help},
}

// parseDuration parses a number of seconds, or a number with s, m, h or d. Ten years or more is shell.Forever.
func parseDuration(text string) (time.Duration, error) {
	number := strings.TrimRight(text, "smhd")
	unit := durationUnits[text[len(number):]]
	n, err := strconv.ParseFloat(number, 64)
	if err != nil || unit == 0 || n < 0 || math.IsNaN(n) {
		return 0, fmt.Errorf("invalid number '%s'", text)
	}
	if d := n * float64(unit); d < float64(10*365*24*time.Hour) {
		return time.Duration(d), nil
	}
	return shell.Forever, nil
}

// duration returns an option's value, or fallback if it was not given.
func (c *Call) duration(option string, fallback time.Duration) (time.Duration, error) {
	if !c.Has(option) {
		return fallback, nil
	}
	return parseDuration(c.Value(option))
}

func sleep(c *Call) error {
	if len(c.Operands) == 0 {
		return errors.New("missing operand")
	}
	for _, operand := range c.Operands {
		d, err := parseDuration(operand)
		if err == nil {
			err = c.Sleep(d)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func env(c *Call) error {
	c.Env = slices.Clone(c.Env)
	if c.Has("i") {
		c.Env = nil
	}
	for len(c.Operands) > 0 && strings.Contains(c.Operands[0], "=") {
		c.Env = append(c.Env, c.Operands[0])
		c.Operands = c.Operands[1:]
	}
	if len(c.Operands) > 0 {
		return c.Exec(c.Operands...)
	}
	return printenv(c)
}

func printenv(c *Call) error {
	c.NoteEnvGuesses()
	variables := expand.ListEnviron(c.Env...)
	for _, name := range c.Operands {
		if v := variables.Get(name); v.IsSet() {
			c.Println(v)
		} else {
			c.failed = true
		}
	}
	if len(c.Operands) == 0 {
		for name, v := range variables.Each {
			c.Printf("%s=%s\n", name, v)
		}
	}
	return nil
}

// execOperands implements busybox and nohup, which only run the command that they are given.
func execOperands(c *Call) error {
	if len(c.Operands) == 0 {
		return help(c)
	}
	return c.Exec(c.Operands...)
}

// orShell returns a command, which is the shell if none is given.
func orShell(command []string) []string {
	if len(command) == 0 {
		return []string{"sh"}
	}
	return command
}

func sudo(c *Call) error {
	if c.System().UID != 0 {
		return c.UnsupportedUsage()
	}
	return c.Exec(orShell(c.Operands)...)
}

func (c *Call) run(args ...string) error { return await(c.Spawn(args...)) }

func await(child *shell.Process) error {
	status, _ := child.Wait()
	return shell.StatusError(status)
}

func timeout(c *Call) error {
	signal, err := shell.ParseSignal(cmp.Or(c.Value("s"), "TERM"))
	if err != nil || len(c.Operands) < 2 {
		return c.UnsupportedUsage()
	}
	limit, err := parseDuration(c.Operands[0])
	if err != nil {
		return err
	}
	child := c.Spawn(c.Operands[1:]...)
	signalAtLimit := func(timer *shell.Process) error {
		if err := timer.Sleep(limit); err == nil {
			child.Signal(signal)
		}
		return nil
	}
	if err := c.Fork(false, signalAtLimit); err != nil {
		return err
	}
	return await(child)
}

func watch(c *Call) error {
	period, err := c.duration("n", 2*time.Second)
	for err == nil {
		_ = c.run("sh", "-c", strings.Join(c.Operands, " ")) // watch goes on whatever the command does
		err = c.SleepIdle(max(period, time.Second))
	}
	return err
}

// xargsCost is the memory that a byte of input can take, once that is split into words and batches.
const xargsCost = 24

func xargs(c *Call) error {
	input := c.allInput(nil)
	command := c.Operands
	if len(command) == 0 {
		command = []string{"echo"}
	}
	if err := c.Allocate(len(input) * xargsCost); err != nil {
		return err
	}
	words := strings.Fields(input)
	batch, err := c.Number("n", len(words))
	if c.Has("I") {
		words = splitLines(input)
		batch = 1
	}
	batches := slices.Collect(slices.Chunk(words, max(1, batch)))
	if len(batches) == 0 && !c.Has("r") && !c.Has("I") {
		batches = [][]string{nil}
	}
	for _, args := range batches {
		line := slices.Concat(command, args)
		if c.Has("I") {
			line = line[:len(command)]
			for i := range line {
				if err := c.CheckSize(len(line) * strings.Count(line[i], c.Value("I")) * len(args[0])); err != nil {
					return err
				}
				line[i] = strings.ReplaceAll(line[i], c.Value("I"), args[0])
			}
		}
		if failure := c.run(line...); failure != nil {
			err = shell.ExitStatus(123)
		}
	}
	return err
}

func listProcesses(c *Call) error {
	c.NoteGuess("the processes of an application")
	rows := [][]string{{"PID", "USER", "COMMAND"}}
	for _, p := range c.System().Processes() {
		oneLine := strings.Join(strings.Fields(p.CommandLine()), " ")
		rows = append(rows, []string{strconv.Itoa(p.PID), userName(c), oneLine})
	}
	return c.Table(rows...)
}

// kill implements kill, and also pkill and killall, which select processes by the program's name.
func kill(c *Call) error {
	name := "TERM"
	if args := c.Operands; len(args) > 1 && args[0] == "-s" {
		name, c.Operands = args[1], args[2:]
	} else if len(args) > 0 && strings.HasPrefix(args[0], "-") {
		name, c.Operands = args[0][1:], args[1:]
	}
	signal, err := shell.ParseSignal(name)
	if err != nil {
		return c.UnsupportedUsage()
	}
	return c.eachOperand(func(target string) error {
		found := false
		for _, p := range c.System().Processes() {
			program, _, _ := strings.Cut(p.CommandLine(), " ")
			key := path.Base(program)
			if c.name == "kill" {
				key = strconv.Itoa(p.PID)
			}
			if key != target {
				continue
			}
			found = true
			// Not even SIGKILL reaches process 1 from inside its own container.
			if signal != 0 && (p.PID != 1 || signal != shell.SIGKILL) {
				p.Signal(signal)
			}
		}
		if !found {
			c.NoteGuess("the processes of an application")
			return syscall.ESRCH
		}
		return nil
	})
}

// stress makes the container appear to use cores and memory. It really uses neither.
func stress(c *Call) error {
	cores, badCores := c.Number("c", 0)
	hogs, badHogs := c.Number("m", 0)
	size, badSize := parseSize(cmp.Or(c.Value("vm-bytes"), "256M"))
	limit, badLimit := c.duration("t", shell.Forever)
	if errors.Join(badCores, badHogs, badSize, badLimit) != nil || hogs < 0 || hogs > 100 {
		return c.UnsupportedUsage()
	}
	c.Printf("stress: info: [%d] dispatching hogs: %d cpu, 0 io, %d vm, 0 hdd\n", c.PID, cores, hogs)
	c.SetMemoryUsage(int64(hogs) * size)
	for range cores {
		if err := c.Fork(false, (*shell.Process).Spin); err != nil {
			return err
		}
	}
	return c.Sleep(limit)
}

func which(c *Call) error {
	c.NoteGuess("which programs its image has")
	for _, name := range c.Operands {
		if c.System().HasProgram(name) {
			c.Println(path.Join("/bin", path.Base(name)))
		} else {
			c.failed = true
		}
	}
	return nil
}

func help(c *Call) error {
	names := slices.AppendSeq(slices.Collect(maps.Keys(programs)), maps.Keys(c.toolbox.ExtraPrograms))
	slices.Sort(names)
	c.Println("This shell is simulated. Besides its builtins it has:")
	for line := range slices.Chunk(names, 12) {
		c.Println(" ", strings.Join(line, " "))
	}
	return nil
}

// durationUnits has the suffixes of a duration.
var durationUnits = map[string]time.Duration{
	"": time.Second, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour,
}
