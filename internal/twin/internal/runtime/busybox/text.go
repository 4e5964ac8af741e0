package busybox

import (
	"cmp"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"hash"
	"io"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

var textPrograms = map[string]Program{
	"echo":     {"", echo},
	"printf":   {"", printf},
	"cat":      {"u", cat},
	"less":     {"R S", cat},
	"more":     {"d", cat},
	"yes":      {"", yes},
	"seq":      {"", seq},
	"expr":     {"", expr},
	"tee":      {"a|append", tee},
	"basename": {"", basename},
	"dirname": {"", func(c *Call) error {
		return c.eachOperand(func(name string) error { c.Println(path.Dir(path.Clean(name))); return nil })
	}},
	"base64":    {"d|decode w|wrap=", base64Program},
	"md5sum":    {"b", digest(md5.New)},
	"sha1sum":   {"b", digest(sha1.New)},
	"sha256sum": {"b", digest(sha256.New)},
}

var echoOptions = regexp.MustCompile(`^-[neE]+$`)

func echo(c *Call) error {
	args, options := c.Operands, ""
	for len(args) > 0 && echoOptions.MatchString(args[0]) {
		options += args[0]
		args = args[1:]
	}
	line := strings.Join(args, " ")
	if strings.Contains(options, "e") {
		line = unescape(line)
	}
	if !strings.Contains(options, "n") {
		line += "\n"
	}
	_, err := io.WriteString(c.Stdout, line)
	return err
}

// unescape replaces backslash escapes such as \n.
func unescape(text string) string {
	unescaped, _, _ := expand.Format(&expand.Config{}, text, nil) // without arguments it takes no % for a verb
	return unescaped
}

// fieldWidth matches a conversion of printf that pads its argument.
var fieldWidth = regexp.MustCompile(`%[-+ #0]*(\d{1,9})`)

func printf(c *Call) error {
	if len(c.Operands) == 0 {
		return c.UnsupportedUsage()
	}
	padding := 0
	for _, match := range fieldWidth.FindAllStringSubmatch(c.Operands[0], -1) {
		width, _ := strconv.Atoi(match[1])
		padding += width
	}
	if err := c.Allocate(padding); err != nil {
		return err
	}
	for args := c.Operands[1:]; ; {
		text, used, err := expand.Format(&expand.Config{}, c.Operands[0], args)
		if err != nil {
			return c.UnsupportedUsage()
		}
		if _, err := io.WriteString(c.Stdout, text); err != nil || used == 0 || used >= len(args) {
			return err
		}
		args = args[used:]
	}
}

func cat(c *Call) error {
	return c.eachInput(c.Operands, func(_ string, r io.Reader) error {
		_, err := io.Copy(c.Stdout, r)
		return err
	})
}

func yes(c *Call) error {
	lines := cmp.Or(strings.Join(c.Operands, " "), "y") + "\n"
	if len(lines) < 1<<10 {
		lines = strings.Repeat(lines, 16)
	}
	for {
		if _, err := io.WriteString(c.Stdout, lines); err != nil {
			return err
		}
	}
}

func seq(c *Call) error {
	var numbers []int
	for _, operand := range c.Operands {
		n, err := strconv.Atoi(operand)
		if err != nil {
			return c.UnsupportedUsage()
		}
		numbers = append(numbers, n)
	}
	first, step := 1, 1
	switch len(numbers) {
	case 1:
	case 2:
		first = numbers[0]
	case 3:
		first, step = numbers[0], numbers[1]
	default:
		return c.UnsupportedUsage()
	}
	for n, last := first, numbers[len(numbers)-1]; step > 0 && n <= last || step < 0 && n >= last; n += step {
		if _, err := fmt.Fprintln(c.Stdout, n); err != nil {
			return err
		}
	}
	return nil
}

var integerExpression = regexp.MustCompile(`^-?\d+( ([-+*/%<>]|[<>!]=) -?\d+)*$`)

// expr implements that program for integers only, with the shell's own arithmetic.
func expr(c *Call) error {
	text := strings.Join(c.Operands, " ")
	parsed, err := syntax.NewParser().Arithmetic(strings.NewReader(text))
	if err != nil || !integerExpression.MatchString(text) {
		return c.UnsupportedUsage()
	}
	value, err := expand.Arithm(&expand.Config{}, parsed)
	if err == nil {
		c.Println(value)
		c.failed = value == 0
	}
	return err
}

func tee(c *Call) error {
	outputs := []io.Writer{c.Stdout}
	for _, name := range c.Operands {
		file, err := c.Create(name, c.Has("a"))
		c.reportError(err)
		if err == nil {
			outputs = append(outputs, file)
		}
	}
	_, err := io.Copy(io.MultiWriter(outputs...), c.Stdin)
	return err
}

func basename(c *Call) error {
	if len(c.Operands) == 0 {
		return c.UnsupportedUsage()
	}
	c.Println(strings.TrimSuffix(path.Base(c.Operands[0]), strings.Join(c.Operands[1:], "")))
	return nil
}

func base64Program(c *Call) error {
	input := c.allInput(c.Operands)
	if c.Has("d") {
		decoded, err := base64.StdEncoding.DecodeString(input)
		c.Printf("%s", decoded)
		return err
	}
	width, err := c.Number("w", 76)
	if width <= 0 {
		width = math.MaxInt
	}
	for line := range slices.Chunk([]byte(base64.StdEncoding.EncodeToString([]byte(input))), width) {
		c.Printf("%s\n", line)
	}
	return err
}

// digest returns a program that prints checksums, such as md5sum.
func digest(newHash func() hash.Hash) func(*Call) error {
	return func(c *Call) error {
		return c.eachInput(c.Operands, func(name string, r io.Reader) error {
			sum := newHash()
			_, err := io.Copy(sum, r)
			c.Printf("%x  %s\n", sum.Sum(nil), name)
			return err
		})
	}
}
