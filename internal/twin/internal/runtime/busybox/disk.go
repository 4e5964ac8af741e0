package busybox

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

var diskPrograms = map[string]Program{
	"dd":        {"", dd},
	"fallocate": {"l|length=", func(c *Call) error { return resize(c, "l") }},
	"truncate":  {"s|size=", func(c *Call) error { return resize(c, "s") }},
	"du":        {"s h k x", diskUsage},
	"df":        {"h k", diskFree},
}

var sizeWithUnit = regexp.MustCompile(`^(\d{1,12})(?:([kKmMgGT])(?:i?B)?)?$`)

// parseSize parses a size such as 10M. It takes every unit to be a power of 1024.
func parseSize(text string) (int64, error) {
	m := sizeWithUnit.FindStringSubmatch(text)
	if m == nil {
		return 0, fmt.Errorf("invalid size '%s'", text)
	}
	n, err := strconv.ParseInt(m[1], 10, 64)
	shift := 0
	if m[2] != "" {
		shift = 10 * (1 + strings.Index("KMGT", strings.ToUpper(m[2])))
	}
	return min(n, maxSize>>shift) << shift, err
}

// maxSize is more than any disk, and leaves room for sums.
const maxSize = 1 << 55

// formatSize formats bytes as a number of some unit, or with -h in whichever unit suits.
func (c *Call) formatSize(bytes, unit int64) string {
	if !c.Has("h") {
		return strconv.FormatInt((bytes+unit-1)/unit, 10)
	}
	for i, letter := range "TGMK" {
		if scale := int64(1) << (40 - 10*i); bytes >= scale {
			return fmt.Sprintf("%.1f%c", float64(bytes)/float64(scale), letter)
		}
	}
	return strconv.FormatInt(bytes, 10)
}

// resizeFile creates a file if it is missing, and sets its size without storing any content.
func (c *Call) resizeFile(name string, size int64) error {
	file, err := c.Files.Create(name, true)
	if err == nil {
		c.NoteGuess("the room on a disk")
		err = file.Resize(size)
	}
	return err
}

// resize implements fallocate and truncate, which take the size in different options.
func resize(c *Call, option string) error {
	size, err := parseSize(c.Value(option))
	if err != nil {
		return c.UnsupportedUsage()
	}
	return c.eachOperand(func(name string) error { return c.resizeFile(name, size) })
}

func dd(c *Call) error {
	given := map[string]string{
		"if": "-", "of": "/dev/stdout", "bs": "512", "count": "", "status": "", "conv": "", "oflag": "",
	}
	for _, operand := range c.Operands {
		name, value, _ := strings.Cut(operand, "=")
		if _, known := given[name]; !known {
			return c.UnsupportedUsage()
		}
		given[name] = value
	}
	block, badBlock := parseSize(given["bs"])
	blocks, badCount := parseSize(cmp.Or(given["count"], "999999999999T"))
	// Flags that only say how to reach the disk make no difference here.
	flags := strings.FieldsFunc(given["conv"]+","+given["oflag"], func(r rune) bool { return r == ',' })
	onlySyncFlags := sets.New("fsync", "fdatasync", "sync", "dsync", "direct").HasAll(flags...)
	if badBlock != nil || badCount != nil || block == 0 || !onlySyncFlags {
		return c.UnsupportedUsage()
	}
	size := min(blocks, maxSize/block) * block
	in, err := c.Open(given["if"])
	if err != nil {
		return err
	}
	out, err := c.Create(given["of"], false)
	if err != nil {
		return err
	}
	fromDeviceToFile := strings.HasPrefix(given["if"], "/dev/") && !strings.HasPrefix(given["of"], "/dev/")
	if fromDeviceToFile && size > 1<<20 { // only the size of such a file matters
		err = c.resizeFile(given["of"], size)
	} else {
		size, err = io.Copy(out, io.LimitReader(in, size))
	}
	if err == nil && given["status"] != "none" {
		fmt.Fprintf(c.Stderr, "%[1]d+%[2]d records in\n%[1]d+%[2]d records out\n", size/block, min(1, size%block))
	}
	return err
}

func diskUsage(c *Call) error {
	if len(c.Operands) == 0 {
		c.Operands = []string{"."}
	}
	return c.eachOperand(func(root string) error {
		var total int64
		err := c.Files.Walk(root, func(_ string, info fs.FileInfo) error {
			total += info.Size()
			return nil
		})
		if err == nil {
			c.Printf("%s\t%s\n", c.formatSize(total, 1024), root)
		}
		return err
	})
}

func diskFree(c *Call) error {
	c.NoteGuess("the room on a disk")
	r := c.toolbox.Resources()
	size := func(bytes int64) string { return c.formatSize(bytes, 1024) }
	percent := fmt.Sprintf("%d%%", r.DiskUsed*100/max(1, r.Disk))
	return c.Table(
		[]string{"Filesystem", "Size", "Used", "Available", "Use%", "Mounted on"},
		[]string{"/dev/vda1", size(r.Disk), size(r.DiskUsed), size(r.Disk - r.DiskUsed), percent, "/"})
}
