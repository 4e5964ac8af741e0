package busybox

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

var systemPrograms = map[string]Program{
	"date":     {"u|utc R I|iso-8601?", date},
	"hostname": {"i f s", hostname},
	"id":       {"u g n", id},
	"whoami":   {"", func(c *Call) error { c.Println(userName(c)); return nil }},
	"uname":    {"a s n r m", uname},
	"nproc":    {"all", func(c *Call) error { c.Println(c.toolbox.Resources().Cores); return nil }},
	"free":     {"h m k", memoryFree},
	"sysctl":   {"w|write a|all n|values q|quiet e p|load system", sysctl},
	"chroot":   {"", chroot},
	"nsenter":  {"+t|target= a|all m|mount u|uts i|ipc n|net p|pid", nsenter},
	"clear":    {"", func(c *Call) error { c.Printf("\x1b[H\x1b[J"); return nil }},
}

// dateLayouts has Go's layout for each of strftime's letters.
var dateLayouts = map[string]string{
	"Y": "2006", "y": "06", "m": "01", "d": "02", "e": "_2", "H": "15", "M": "04", "S": "05",
	"F": time.DateOnly, "T": time.TimeOnly, "R": "15:04", "D": "01/02/06",
	"a": "Mon", "A": "Monday", "b": "Jan", "B": "January", "Z": "MST", "z": "-0700", "%": "%",
}

var dateVerb = regexp.MustCompile(`%.`)

func date(c *Call) (err error) {
	now := c.Now().UTC()
	format := "%a %b %e %T %Z %Y"
	switch {
	case len(c.Operands) == 1 && strings.HasPrefix(c.Operands[0], "+"):
		format = c.Operands[0][1:]
	case len(c.Operands) > 0:
		return c.UnsupportedUsage()
	case c.Has("R"):
		format = "%a, %d %b %Y %T %z"
	case c.Value("I") == "true", c.Value("I") == "date":
		format = "%F"
	case c.Has("I"):
		format = "%FT%T+00:00"
	}
	text := dateVerb.ReplaceAllStringFunc(format, func(verb string) string {
		if verb == "%s" {
			return strconv.FormatInt(now.Unix(), 10)
		}
		layout, known := dateLayouts[verb[1:]]
		if !known {
			err = c.UnsupportedUsage()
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
		c.Println(c.toolbox.Stack.IPs[0])
		return nil
	}
	if c.Has("f") {
		c.NoteGuess("a host's full name")
	}
	c.Println(c.System().Hostname)
	return nil
}

// userName returns the name of the process's user. For root that is a guess, since the image may name another user.
func userName(c *Call) string {
	if uid := c.System().UID; uid != 0 {
		return strconv.Itoa(uid)
	}
	c.NoteGuess("the user of its image")
	return "root"
}

func id(c *Call) error {
	name := userName(c)
	switch {
	case c.Has("n"):
		c.Println(name)
	case c.Has("u"):
		c.Println(c.System().UID)
	case c.Has("g"):
		return c.UnsupportedUsage()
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
		c.NoteGuess("a node's kernel")
	}
	c.Println(words...)
	return nil
}

func memoryFree(c *Call) error {
	c.NoteGuess("a node's free memory")
	r := c.toolbox.Resources()
	unit := int64(1 << 10)
	if c.Has("m") {
		unit = 1 << 20
	}
	size := func(bytes int64) string { return c.formatSize(bytes, unit) }
	return c.Table(
		[]string{"", "total", "used", "available"},
		[]string{"Mem:", size(r.Memory), size(r.MemoryUsed), size(max(0, r.Memory-r.MemoryUsed))})
}

func chroot(c *Call) error {
	if len(c.Operands) == 0 || c.Files.Abs(c.Operands[0]) != c.toolbox.HostRoot {
		return c.Unsupported("chroot to anything but a mount of the node's root")
	}
	return c.enterHost(c.Operands[1:])
}

func nsenter(c *Call) error {
	if c.Value("t") != "1" || !c.toolbox.HostPID {
		return c.Unsupported("nsenter to anything but the node's process 1, from a privileged container with hostPID,")
	}
	return c.enterHost(c.Operands)
}

func (c *Call) enterHost(command []string) error {
	c.NoteGuess("a node's own programs")
	return c.ExecIn(c.toolbox.Host, orShell(command)...)
}
