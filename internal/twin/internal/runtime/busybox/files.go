package busybox

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	utilrand "k8s.io/apimachinery/pkg/util/rand"

	"github.com/kubedry/kubedry/internal/kube"
)

var filePrograms = map[string]Program{
	"pwd":    {"", func(c *Call) error { c.Println(c.Files.Dir); return nil }},
	"ls":     {"l a A 1 d h R F", ls},
	"mkdir":  {"p|parents v m=", makeDirectories},
	"rm":     {"r|R|recursive f|force v", remove},
	"rmdir":  {"v", remove},
	"mv":     {"f v t|target-directory=", func(c *Call) error { return c.eachTarget(c.Files.Rename) }},
	"cp":     {"r|R|a f p L v t|target-directory=", func(c *Call) error { return c.eachTarget(c.copy) }},
	"touch":  {"a m", touch},
	"chmod":  {"", chmod},
	"chown":  {"R", chown},
	"mktemp": {"d", makeTemporary},
	"find":   {"", find},
	"tar":    {"", tarProgram},
	"sync":   {"", func(*Call) error { return nil }},
}

func ls(c *Call) error {
	if len(c.Operands) == 0 {
		c.Operands = []string{"."}
	}
	show := func(name string, info fs.FileInfo) {
		if c.Has("l") {
			modified := info.ModTime().Format("Jan _2 15:04")
			c.Printf("%s    1 root     root     %9s %s ", info.Mode(), c.formatSize(info.Size(), 1), modified)
		}
		c.Println(name)
	}
	return c.eachOperand(func(operand string) error {
		return c.Files.Walk(operand, func(name string, info fs.FileInfo) error {
			if name != operand && (!c.Has("R") || !info.IsDir()) {
				return nil
			}
			if !info.IsDir() || c.Has("d") {
				show(name, info)
				return nil
			}
			if len(c.Operands) > 1 || c.Has("R") {
				c.Println(name + ":")
			}
			entries, err := c.Files.ReadDir(name)
			for _, entry := range entries {
				if c.Has("a") || c.Has("A") || !strings.HasPrefix(entry.Name(), ".") {
					show(entry.Name(), entry)
				}
			}
			return err
		})
	})
}

// filesBelow returns the files at and below the names.
func (c *Call) filesBelow(names []string) (files []string) {
	for _, name := range names {
		c.reportError(c.Files.Walk(name, func(name string, info fs.FileInfo) error {
			if !info.IsDir() {
				files = append(files, name)
			}
			return nil
		}))
	}
	return files
}

func makeDirectories(c *Call) error {
	if c.Has("p") {
		return c.eachOperand(c.Files.MkdirAll)
	}
	return c.eachOperand(c.Files.Mkdir)
}

// remove implements rm and rmdir.
func remove(c *Call) error {
	if c.Has("f") {
		c.Files.OnGuess = nil // the file is gone afterwards, whether or not it was there
	}
	return c.eachOperand(func(name string) error {
		info, err := c.Files.Stat(name)
		switch {
		case c.Has("f") && errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case c.name == "rmdir":
			entries, err := c.Files.ReadDir(name)
			if err != nil {
				return err
			}
			if len(entries) > 0 {
				return syscall.ENOTEMPTY
			}
		case info.IsDir() && !c.Has("r"):
			return syscall.EISDIR
		}
		return c.Files.Remove(name)
	})
}

// eachTarget calls do with each source and its destination, taking the operands as mv and cp do.
func (c *Call) eachTarget(do func(from, to string) error) error {
	if c.Has("t") {
		if directory := c.Value("t"); !c.isDirectory(directory) {
			return fmt.Errorf("target directory '%s': %w", directory, syscall.ENOENT)
		}
		c.Operands = append(c.Operands, c.Value("t"))
	}
	if len(c.Operands) < 2 {
		return c.UnsupportedUsage()
	}
	target := c.Operands[len(c.Operands)-1]
	c.Operands = c.Operands[:len(c.Operands)-1]
	info, err := c.Files.Stat(target)
	intoDirectory := err == nil && info.IsDir()
	if !intoDirectory && (len(c.Operands) > 1 || strings.HasSuffix(target, "/") && !c.isDirectory(c.Operands[0])) {
		if err == nil {
			err = syscall.ENOTDIR
		}
		return fmt.Errorf("%s: %w", target, err)
	}
	return c.eachOperand(func(from string) error {
		if intoDirectory {
			return do(from, path.Join(target, path.Base(from)))
		}
		return do(from, target)
	})
}

func (c *Call) isDirectory(name string) bool {
	info, err := c.Files.Stat(name)
	return err == nil && info.IsDir()
}

func (c *Call) copy(from, to string) error {
	if strings.HasPrefix(c.Files.Abs(to)+"/", strings.TrimSuffix(c.Files.Abs(from), "/")+"/") {
		return errors.New("cannot be copied into itself")
	}
	c.RequireFile(from)
	return c.Files.Walk(from, func(name string, info fs.FileInfo) error {
		target := path.Join(to, strings.TrimPrefix(name, from))
		switch {
		case info.IsDir() && !c.Has("r"):
			return errors.New("omitting directory")
		case info.IsDir():
			return c.Files.MkdirAll(target)
		}
		source, err := c.Open(name)
		if err != nil {
			return err
		}
		return c.save(target, source, info.Mode())
	})
}

// save writes content to a file. It applies mode only if that makes the file executable.
func (c *Call) save(name string, content io.Reader, mode fs.FileMode) error {
	file, err := c.Create(name, false)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err == nil && mode&0o111 != 0 {
		return c.Files.Chmod(name, mode)
	}
	return err
}

func touch(c *Call) error {
	return c.eachOperand(func(name string) error {
		_, err := c.Files.Create(name, true)
		if errors.Is(err, syscall.EISDIR) {
			return c.Files.Writable(name)
		}
		return err
	})
}

var symbolicMode = regexp.MustCompile(`^[ugoa]*([-+])([rwx]+)$`)

// chmod implements that program. It takes a symbolic mode to be for everyone, since files have no owners here.
func chmod(c *Call) error {
	args := kube.Filter(c.Operands, func(arg string) bool { return arg != "-R" })
	if len(args) < 2 {
		return c.UnsupportedUsage()
	}
	set, err := strconv.ParseUint(args[0], 8, 12)
	unset := uint64(fs.ModePerm)
	if m := symbolicMode.FindStringSubmatch(args[0]); m != nil {
		for _, letter := range m[2] {
			set |= 0o111 << strings.IndexRune("xwr", letter)
		}
		unset = 0
		if m[1] == "-" {
			set, unset = 0, set
		}
	} else if err != nil {
		return c.UnsupportedUsage()
	}
	recursive := len(args) < len(c.Operands)
	c.Operands = args[1:]
	return c.changeModes(recursive, func(mode fs.FileMode) fs.FileMode {
		return mode&^fs.FileMode(unset) | fs.FileMode(set)
	})
}

func (c *Call) changeModes(recursive bool, change func(fs.FileMode) fs.FileMode) error {
	set := func(name string, info fs.FileInfo) error { return c.Files.Chmod(name, change(info.Mode())) }
	return c.eachOperand(func(name string) error {
		if recursive {
			return c.Files.Walk(name, set)
		}
		info, err := c.Files.Stat(name)
		if err != nil {
			return err
		}
		return set(name, info)
	})
}

// chown only checks that the files could be changed, since files have no owners here.
func chown(c *Call) error {
	c.Operands = c.Operands[min(1, len(c.Operands)):]
	return c.changeModes(false, func(mode fs.FileMode) fs.FileMode { return mode })
}

func makeTemporary(c *Call) (err error) {
	name := strings.TrimRight(cmp.Or(strings.Join(c.Operands, ""), "/tmp/tmp."), "X") + utilrand.String(6)
	if c.Has("d") {
		err = c.Files.Mkdir(name)
	} else {
		err = c.Files.WriteFile(name, "")
	}
	if err == nil {
		c.Println(name)
	}
	return err
}
