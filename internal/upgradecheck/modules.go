package upgradecheck

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

// ErrNotRequired is the error for a file in a module that go.mod does not require.
var ErrNotRequired = errors.New("go.mod does not require its module")

// Modules is the source of the modules that a go.mod requires.
// A file is opened by the import path of its package and its name, as in k8s.io/client-go/rest/config.go.
type Modules struct {
	root string
	// dirs has the directory of each module in the module cache, by the path of the module.
	dirs map[string]string
}

// OpenModules returns the modules that the go.mod in the directory root requires.
func OpenModules(root string) (*Modules, error) {
	// This tells go test that a cached result depends on go.mod, which only the go command reads.
	if _, err := os.Stat(filepath.Join(root, "go.mod")); err != nil {
		return nil, err
	}
	output, err := goCommand(root, "mod", "edit", "-json")
	if err != nil {
		return nil, err
	}
	var goMod struct {
		Require []struct{ Path, Version string }
	}
	if err := json.Unmarshal(output, &goMod); err != nil {
		return nil, err
	}
	output, err = goCommand(root, "env", "GOMODCACHE")
	if err != nil {
		return nil, err
	}
	cache := strings.TrimSpace(string(output))

	m := &Modules{root: root, dirs: map[string]string{}}
	for _, required := range goMod.Require {
		m.dirs[required.Path] = filepath.Join(cache, escapeCapitals(required.Path+"@"+required.Version))
	}
	return m, nil
}

var capital = regexp.MustCompile(`[A-Z]`)

// escapeCapitals returns a name as the module cache spells it, which suits file systems that ignore case.
func escapeCapitals(name string) string {
	return strings.ToLower(capital.ReplaceAllString(name, "!$0"))
}

// Open implements fs.FS. It downloads the file's module if that is not in the module cache.
func (m *Modules) Open(name string) (fs.File, error) {
	for modulePath := path.Dir(name); modulePath != "."; modulePath = path.Dir(modulePath) {
		dir, isRequired := m.dirs[modulePath]
		if !isRequired {
			continue
		}
		if _, err := os.Stat(dir); err != nil {
			if _, err := goCommand(m.root, "mod", "download", modulePath); err != nil {
				return nil, err
			}
		}
		return os.DirFS(dir).Open(strings.TrimPrefix(name, modulePath+"/"))
	}
	return nil, &fs.PathError{Op: "open", Path: name, Err: ErrNotRequired}
}

func goCommand(dir string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	command := exec.Command("go", args...)
	command.Dir = dir
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w: %s", strings.Join(args, " "), err, &stderr)
	}
	return output, nil
}
