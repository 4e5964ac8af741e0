package busybox

import (
	"fmt"
	"path"
	"slices"
	"strings"

	utilsysctl "k8s.io/component-helpers/node/util/sysctl"
)

// SysctlRoot is the directory in which each sysctl is a file.
const SysctlRoot = "/proc/sys"

// SysctlPath returns the path of a sysctl's file, relative to SysctlRoot.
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
		return c.UnsupportedUsage()
	}
	for _, setting := range settings {
		c.reportError(c.sysctl(setting))
	}
	return nil
}

// settingsIn returns the lines of a sysctl.conf that set a value.
func settingsIn(text string) []string {
	return slices.DeleteFunc(splitLines(text), func(line string) bool {
		return !strings.Contains(line, "=") || strings.ContainsAny(strings.TrimSpace(line)[:1], "#;")
	})
}

// sysctl reads one sysctl, or writes it if setting has the form name=value.
func (c *Call) sysctl(setting string) error {
	name, value, writes := strings.Cut(setting, "=")
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	file := path.Join(SysctlRoot, SysctlPath(name))
	files := c.Files
	files.OnGuess = nil
	// Without privileges nothing can be set, so it does not matter whether the simulation has this setting.
	if err := files.Chmod(SysctlRoot, 0o755); writes && err != nil {
		return fmt.Errorf("error setting key '%s': %w", name, err)
	}
	if _, err := files.Stat(file); err != nil {
		return fmt.Errorf("error: '%s' is an unknown key: %w", name, c.Unsupported("this setting of the kernel"))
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
