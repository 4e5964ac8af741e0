// Package component decides how a program of the control plane fares with the command line and the files that its
// static pod gives it. The program itself does not run from that pod.
//
// The pod that a node first had is taken to be right, whatever its flags and its version. Only what differs is judged.
package component

import (
	_ "embed"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	cliflag "k8s.io/component-base/cli/flag"
)

// Flag is an argument of a command. Its Name is empty if it is no flag.
type Flag struct {
	Name, Value string
	// word is the argument as it was written, joined to its value.
	word string
}

// Flags is the arguments of a command, in order.
type Flags []Flag

// CommandOf returns the program and the arguments of a container. The program is empty if it is the image's own.
func CommandOf(c *corev1.Container) (program string, flags Flags) {
	words := slices.Concat(c.Command, c.Args)
	if len(c.Command) > 0 {
		program, words = words[0], words[1:]
	}
	for i := 0; i < len(words); i++ {
		word := words[i]
		if !strings.HasPrefix(word, "-") {
			flags = append(flags, Flag{Value: word, word: word})
			continue
		}
		if !strings.Contains(word, "=") && i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") {
			i++
			word += "=" + words[i]
		}
		name, value, _ := strings.Cut(strings.TrimLeft(word, "-"), "=")
		flags = append(flags, Flag{strings.ReplaceAll(name, "_", "-"), value, word})
	}
	return program, flags
}

// Has reports whether a flag is given.
func (f Flags) Has(name string) bool {
	return slices.ContainsFunc(f, func(flag Flag) bool { return flag.Name == name })
}

// Value returns the last value of a flag, or "".
func (f Flags) Value(name string) string {
	for _, flag := range slices.Backward(f) {
		if flag.Name == name {
			return flag.Value
		}
	}
	return ""
}

// Without returns the flags that others does not have with the same value.
func (f Flags) Without(others Flags) Flags {
	return slices.DeleteFunc(slices.Clone(f), func(flag Flag) bool { return slices.Contains(others, flag) })
}

// Inert returns a set with the names and the types of another's flags. Parsing with it changes nothing else, whereas
// some of upstream's flags are bound to variables of the whole process.
func Inert(known *pflag.FlagSet) *pflag.FlagSet {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	set.SetNormalizeFunc(cliflag.WordSepNormalizeFunc)
	known.VisitAll(func(flag *pflag.Flag) {
		switch name, short := flag.Name, flag.Shorthand; flag.Value.Type() {
		case "bool":
			set.BoolP(name, short, false, "")
		case "int", "int32", "int64", "uint", "uint32", "uint64", "Level":
			set.Int64P(name, short, 0, "")
		case "float32", "float64":
			set.Float64P(name, short, 0, "")
		case "duration":
			set.DurationP(name, short, 0, "")
		case "ip":
			set.IPP(name, short, net.IPv4zero, "")
		default:
			set.StringP(name, short, "", "")
		}
		set.Lookup(flag.Name).NoOptDefVal = flag.NoOptDefVal
	})
	return set
}

// checkFlags returns the error with which a program of Kubernetes refuses its flags. It has the words of pflag and
// cobra. A flag that only the original has is one of another version.
func checkFlags(program string, flags, original Flags, known *pflag.FlagSet) error {
	set := Inert(known)
	for _, flag := range flags.Without(original) {
		if flag.Name == "" {
			return fmt.Errorf("%q does not take any arguments, got [%q]", program, flag.Value)
		}
		if set.Lookup(flag.Name) == nil && original.Has(flag.Name) {
			continue
		}
		if err := set.Parse([]string{flag.word}); err != nil {
			return err
		}
	}
	return nil
}

// etcdFlags has the names of the flags in go.etcd.io/etcd/server/v3/embed/config.go and
// go.etcd.io/etcd/server/v3/etcdmain/config.go. Those packages would link all of etcd's server.
//
//go:embed etcdflags.txt
var etcdFlags string

// checkEtcdFlags is checkFlags for etcd. It checks only the names.
func checkEtcdFlags(flags, original Flags) error {
	for _, flag := range flags.Without(original) {
		if flag.Name == "" {
			return fmt.Errorf("%q is not a valid flag", flag.Value)
		}
		if !original.Has(flag.Name) && !slices.Contains(strings.Fields(etcdFlags), flag.Name) {
			return fmt.Errorf("flag provided but not defined: -%s", flag.Name)
		}
	}
	return nil
}
