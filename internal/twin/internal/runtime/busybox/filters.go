package busybox

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
)

const grepOptions = "i|ignore-case v|invert-match q|quiet c|count n|line-number o|only-matching " +
	"E|extended-regexp F|fixed-strings w x l s h r|R e|regexp= A= B= C= m= line-buffered"

var filterPrograms = map[string]Program{
	"head":  {"n|lines= c|bytes=", head},
	"tail":  {"n|lines= f|F|follow", tail},
	"wc":    {"l c|m w", wc},
	"grep":  {grepOptions, grep},
	"egrep": {grepOptions, grep},
	"cut":   {"d|delimiter= f|fields= c|b=", cut},
	"tr":    {"+d s", tr},
	"sort":  {"r n u", sortLines},
	"uniq":  {"c", uniq},
	"sed":   {"n|quiet i|in-place E|r e|expression=", sed},
	"awk":   {"+F= v=", runAwk},
}

func head(c *Call) error {
	lines, badLines := c.Number("n", 10)
	size, badSize := parseSize(cmp.Or(c.Value("c"), "0"))
	if badLines != nil || badSize != nil || lines < 0 {
		return c.UnsupportedUsage()
	}
	return c.eachInput(c.Operands, func(_ string, r io.Reader) error {
		if c.Has("c") {
			_, err := io.Copy(c.Stdout, io.LimitReader(r, size))
			return err
		}
		input := lineScanner(r)
		for n := 0; n < lines && input.Scan(); n++ {
			c.Println(input.Text())
		}
		return input.Err()
	})
}

func tail(c *Call) error {
	n, err := c.Number("n", 10)
	if err != nil {
		return err
	}
	var followed []io.Reader
	_ = c.eachInput(c.Operands, func(name string, r io.Reader) error {
		text, err := c.ReadAll(r)
		lines := slices.Collect(strings.Lines(text))
		first := len(lines) - max(n, -n)
		if strings.HasPrefix(c.Value("n"), "+") {
			first = n - 1
		}
		c.Printf("%s", strings.Join(lines[min(max(first, 0), len(lines)):], ""))
		if c.Has("f") && name != "-" {
			followed = append(followed, r)
		}
		return err
	})
	if c.Has("f") && len(followed) < len(c.Operands) {
		c.NoteGuess("a file that may yet appear")
	}
	pause := time.Second
	if slices.Equal(c.Operands, []string{"/dev/null"}) {
		pause = shell.Forever
	}
	for len(followed) > 0 {
		if err := c.SleepIdle(pause); err != nil {
			break // the process has been killed
		}
		if _, err := io.Copy(c.Stdout, io.MultiReader(followed...)); err != nil {
			return err
		}
	}
	return nil
}

func wc(c *Call) error {
	return c.eachInput(c.Operands, func(name string, r io.Reader) error {
		var lines, words int
		inWord := false
		size, err := io.Copy(shell.WriteFunc(func(data []byte) (int, error) {
			lines += bytes.Count(data, []byte("\n"))
			for _, b := range data {
				isSpace := b == ' ' || '\t' <= b && b <= '\r'
				if !isSpace && !inWord {
					words++
				}
				inWord = !isSpace
			}
			return len(data), nil
		}), r)
		var columns []any
		for i, n := range []int{lines, words, int(size)} {
			if len(c.options) == 0 || c.Has("lwc"[i:i+1]) {
				columns = append(columns, n)
			}
		}
		if name != "-" {
			columns = append(columns, name)
		}
		c.Println(columns...)
		return err
	})
}

// fieldRange is a range of the fields or characters that cut selects. It counts from 1, and includes both ends.
type fieldRange struct{ first, last int }

// parseFieldRanges parses a list such as 1,3-5,7-.
func parseFieldRanges(list string) (ranges []fieldRange, ok bool) {
	for text := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(text, "-")
		if !isRange {
			to = from
		}
		first, badFirst := strconv.Atoi(cmp.Or(from, "1"))
		last, badLast := strconv.Atoi(cmp.Or(to, strconv.Itoa(math.MaxInt)))
		if text == "" || badFirst != nil || badLast != nil {
			return nil, false
		}
		ranges = append(ranges, fieldRange{first, last})
	}
	return ranges, true
}

func cut(c *Call) error {
	ranges, ok := parseFieldRanges(cmp.Or(c.Value("f"), c.Value("c")))
	if !ok {
		return c.UnsupportedUsage()
	}
	selected := func(n int) bool {
		return slices.ContainsFunc(ranges, func(r fieldRange) bool { return r.first <= n && n <= r.last })
	}
	delimiter := ""
	if c.Has("f") {
		delimiter = cmp.Or(c.Value("d"), "\t")
	}
	return c.eachInput(c.Operands, func(_ string, r io.Reader) error {
		input := lineScanner(r)
		for input.Scan() {
			line := input.Text()
			hasDelimiter := strings.Contains(line, delimiter)
			var kept []string
			for i, field := range strings.Split(line, delimiter) {
				if !hasDelimiter || selected(i+1) {
					kept = append(kept, field)
				}
			}
			c.Println(strings.Join(kept, delimiter))
		}
		return input.Err()
	})
}

var characterClasses = strings.NewReplacer(
	"[:lower:]", "a-z", "[:upper:]", "A-Z", "[:digit:]", "0-9", "[:alpha:]", "A-Za-z",
	"[:alnum:]", "0-9A-Za-z", "[:space:]", "\t\n\v\f\r ", "[:blank:]", "\t ")

// characterSet expands an operand of tr, with its classes, escapes and ranges, into its bytes.
func characterSet(text string) (set []byte) {
	text = unescape(characterClasses.Replace(text))
	for i := 0; i < len(text); i++ {
		set = append(set, text[i])
		if i+2 < len(text) && text[i+1] == '-' {
			for b := text[i]; b < text[i+2]; b++ {
				set = append(set, b+1)
			}
			i += 2
		}
	}
	return set
}

func tr(c *Call) error {
	if len(c.Operands) == 0 {
		return c.UnsupportedUsage()
	}
	from, to := characterSet(c.Operands[0]), characterSet(c.Operands[len(c.Operands)-1])
	last := -1
	_, err := io.Copy(shell.WriteFunc(func(input []byte) (int, error) {
		var output []byte
		for _, b := range input {
			if i := bytes.IndexByte(from, b); i >= 0 {
				b = to[min(i, len(to)-1)]
				if c.Has("d") || c.Has("s") && int(b) == last {
					continue
				}
			}
			output = append(output, b)
			last = int(b)
		}
		_, err := c.Stdout.Write(output)
		return len(input), err
	}), c.Stdin)
	return err
}

func sortLines(c *Call) error {
	lines := splitLines(c.allInput(c.Operands))
	value := func(line string) (number float64) {
		if c.Has("n") {
			_, _ = fmt.Sscan(line, &number) // a line without one counts as 0
		}
		return number
	}
	slices.SortFunc(lines, func(a, b string) int {
		return cmp.Or(cmp.Compare(value(a), value(b)), strings.Compare(a, b))
	})
	if c.Has("u") {
		lines = slices.Compact(lines)
	}
	if c.Has("r") {
		slices.Reverse(lines)
	}
	for _, line := range lines {
		c.Println(line)
	}
	return nil
}

func uniq(c *Call) error {
	for lines := splitLines(c.allInput(c.Operands)); len(lines) > 0; {
		n := 1
		for n < len(lines) && lines[n] == lines[0] {
			n++
		}
		if c.Has("c") {
			c.Printf("%7d ", n)
		}
		c.Println(lines[0])
		lines = lines[n:]
	}
	return nil
}
