package busybox

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	utilsysctl "k8s.io/component-helpers/node/util/sysctl"
)

var systemPrograms = map[string]Program{
	"date":     {"u|utc R I|iso-8601", date},
	"hostname": {"i f s", hostname},
	"id":       {"u g n", identify},
	"whoami":   {"", func(c *Call) error { c.Println(userName(c)); return nil }},
	"uname":    {"a s n r m", uname},
	"nproc":    {"all", func(c *Call) error { c.Println(c.machine.Resources().Cores); return nil }},
	"free":     {"h m k", memoryFree},
	"sysctl":   {"w|write a|all n|values q|quiet e p|load system", sysctl},
	"chroot":   {"", chroot},
	"nsenter":  {"+t|target= a|all m|mount u|uts i|ipc n|net p|pid", nsenter},
	"clear":    {"", func(c *Call) error { c.Printf("\x1b[H\x1b[J"); return nil }},
}

// dateLayouts has Go's layout for each of strftime's letters.
var dateLayouts = map[string]string{
	"Y": "2006", "y": "06", "m": "01", "d": "02", "e": "_2", "H": "15", "M": "04", "S": "05", "F": time.DateOnly, "T": time.TimeOnly,
	"a": "Mon", "A": "Monday", "b": "Jan", "B": "January", "Z": "MST", "z": "-0700", "R": "15:04", "D": "01/02/06", "%": "%",
}

var dateVerb = regexp.MustCompile(`%.`)

func date(c *Call) (err error) {
	now, format := c.Now().UTC(), "%a %b %e %T %Z %Y"
	switch {
	case len(c.Operands) == 1 && strings.HasPrefix(c.Operands[0], "+"):
		format = c.Operands[0][1:]
	case len(c.Operands) > 0:
		return c.Misused()
	case c.Has("R"):
		format = "%a, %d %b %Y %T %z"
	case c.Has("I") && slices.Contains(c.Args, "-I"):
		format = "%F"
	case c.Has("I"):
		format = "%FT%T+00:00"
	}
	text := dateVerb.ReplaceAllStringFunc(format, func(verb string) string {
		layout, known := dateLayouts[verb[1:]]
		if verb == "%s" {
			return strconv.FormatInt(now.Unix(), 10)
		} else if !known {
			err = c.Misused()
		}
		return now.Format(layout)
	})
	if err == nil {
		c.Println(text)
	}
	return err
}

func hostname(c *Call) error {
	if c.Has("i") {
		c.Println(c.machine.Stack.IPs[0])
		return nil
	}
	if c.Has("f") {
		c.Doubt("a host's full name")
	}
	c.Println(c.System().Hostname)
	return nil
}

func userName(c *Call) string {
	if uid := c.System().UID; uid != 0 {
		return strconv.Itoa(uid)
	}
	c.Doubt("the user of its image")
	return "root"
}

func identify(c *Call) error {
	switch name := userName(c); {
	case c.Has("n"):
		c.Println(name)
	case c.Has("u"):
		c.Println(c.System().UID)
	case c.Has("g"):
		return c.Misused()
	default:
		c.Printf("uid=%d(%s)\n", c.System().UID, name)
	}
	return nil
}

func uname(c *Call) error {
	var words []any
	for _, part := range [][2]string{{"s", "Linux"}, {"n", c.System().Hostname}, {"r", "6.12.0"}, {"m", "x86_64"}} {
		if c.Has("a") || c.Has(part[0]) || part[0] == "s" && len(c.options) == 0 {
			words = append(words, part[1])
		}
	}
	if c.Has("a") || c.Has("r") || c.Has("m") {
		c.Doubt("a node's kernel")
	}
	c.Println(words...)
	return nil
}

func memoryFree(c *Call) error {
	c.Doubt("a node's free memory")
	r, unit := c.machine.Resources(), int64(1<<10)
	if c.Has("m") {
		unit = 1 << 20
	}
	return c.Table([]string{"", "total", "used", "available"},
		[]string{"Mem:", c.size(r.Memory, unit), c.size(r.MemoryUsed, unit), c.size(max(0, r.Memory-r.MemoryUsed), unit)})
}

// SysctlRoot is where the kernel's settings are files.
const SysctlRoot = "/proc/sys"

// SysctlPath returns where a setting is, below SysctlRoot.
func SysctlPath(name string) string {
	return strings.ReplaceAll(utilsysctl.NormalizeName(name), ".", "/")
}

func sysctl(c *Call) error {
	settings := c.Operands
	switch {
	case c.Has("a"):
		settings = nil
		for _, file := range c.filesBelow([]string{SysctlRoot}) {
			settings = append(settings, strings.ReplaceAll(strings.TrimPrefix(file, SysctlRoot+"/"), "/", "."))
		}
	case c.Has("system"):
		settings = settingsIn(c.allInput(append(c.filesBelow([]string{"/etc/sysctl.d"}), "/etc/sysctl.conf")))
	case c.Has("p") && len(settings) == 0:
		settings = settingsIn(c.allInput([]string{"/etc/sysctl.conf"}))
	case c.Has("p"):
		settings = settingsIn(c.allInput(settings))
	case len(settings) == 0:
		return c.Misused()
	}
	for _, setting := range settings {
		c.complain(c.sysctl(setting))
	}
	return nil
}

func settingsIn(text string) []string {
	return slices.DeleteFunc(splitLines(text), func(line string) bool {
		return !strings.Contains(line, "=") || strings.ContainsAny(strings.TrimSpace(line)[:1], "#;")
	})
}

func (c *Call) sysctl(setting string) error {
	name, value, writes := strings.Cut(setting, "=")
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	file, files := path.Join(SysctlRoot, SysctlPath(name)), c.Files
	files.Doubt = nil
	// Without privileges nothing can be set, so it does not matter whether the simulation has this setting.
	if err := files.Chmod(SysctlRoot, 0o755); writes && err != nil {
		return fmt.Errorf("error setting key '%s': %w", name, err)
	}
	if _, err := files.Stat(file); err != nil {
		return fmt.Errorf("error: '%s' is an unknown key: %w", name, c.Lacks("this setting of the kernel"))
	}
	var err error
	if writes {
		err = files.WriteFile(file, value+"\n")
	} else {
		value, err = c.Files.ReadFile(file)
	}
	switch {
	case err != nil:
		return fmt.Errorf("error with key '%s': %w", name, err)
	case c.Has("n"):
		c.Println(strings.TrimSpace(value))
	case !c.Has("q"):
		c.Println(name, "=", strings.TrimSpace(value))
	}
	return nil
}

func chroot(c *Call) error {
	if len(c.Operands) == 0 || c.Files.Abs(c.Operands[0]) != c.machine.HostRoot {
		return c.Lacks("chroot to anything but a mount of the node's root")
	}
	return c.enterHost(c.Operands[1:])
}

func nsenter(c *Call) error {
	if c.Value("t") != "1" || !c.machine.SharesProcesses {
		return c.Lacks("nsenter to anything but the node's process 1, from a privileged container with hostPID,")
	}
	return c.enterHost(c.Operands)
}

func (c *Call) enterHost(command []string) error {
	c.Doubt("a node's own programs")
	return c.Enter(c.machine.Host, orShell(command)...)
}
