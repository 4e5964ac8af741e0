package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// sectionAnnotation holds the title under which help shows a flag of a shared group.
const sectionAnnotation = "kubedry_section"

// addSection gives a command and its subcommands the flags that define defines. Help shows them under the title.
func addSection(c *cobra.Command, title string, define func(*pflag.FlagSet)) {
	set := pflag.NewFlagSet(title, pflag.ContinueOnError)
	define(set)
	set.VisitAll(func(flag *pflag.Flag) {
		cobra.CheckErr(set.SetAnnotation(flag.Name, sectionAnnotation, []string{title}))
	})
	c.PersistentFlags().AddFlagSet(set)
}

// completeFlag says how the value of one of a command's flags is completed.
func completeFlag(c *cobra.Command, name string, complete cobra.CompletionFunc) {
	cobra.CheckErr(c.RegisterFlagCompletionFunc(name, complete))
}

// hiddenFlags returns the flags that addTo gives a command, hidden from help and from completion.
func hiddenFlags(addTo func(*cobra.Command)) *pflag.FlagSet {
	var scratch cobra.Command
	addTo(&scratch)
	set := scratch.PersistentFlags()
	set.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	return set
}

// acceptBeforeSubcommand lets the flags of addTo stand before the name of a subcommand, as in
// "kubedry --offline apply". To find the subcommand, cobra must know whether "apply" is the value of --offline.
// The subcommands do not inherit these flags: each parses the whole line with its own.
func acceptBeforeSubcommand(parent *cobra.Command, addTo func(*cobra.Command)) {
	hiddenFlags(addTo).VisitAll(func(flag *pflag.Flag) {
		if parent.PersistentFlags().Lookup(flag.Name) == nil {
			parent.Flags().AddFlag(flag)
		}
	})
}

// acceptGlobalFlags has a command accept and ignore those of the global flags that it does not define itself.
// They are kubectl's global flags and --offline, which people put into an alias for every command.
// Call it after the command's own flags are added.
func acceptGlobalFlags(c *cobra.Command, except ...string) {
	global := hiddenFlags(func(scratch *cobra.Command) {
		newConnectionFlags().addTo(scratch)
		scratch.PersistentFlags().IntP("v", "v", 0, "")
		scratch.PersistentFlags().Bool("offline", false, "")
	})
	addFlagsExcept(c, global, except)
}

// addFlagsExcept gives a command and its subcommands the flags of a set, but not those that it already has.
func addFlagsExcept(c *cobra.Command, set *pflag.FlagSet, except []string) {
	set.VisitAll(func(flag *pflag.Flag) {
		if c.PersistentFlags().Lookup(flag.Name) == nil && !slices.Contains(except, flag.Name) {
			c.PersistentFlags().AddFlag(flag)
		}
	})
}

// missingFlagAnnotation, followed by a flag's name, is the key of the reason why a command lacks that flag.
const missingFlagAnnotation = "kubedry_missing_flag_"

// explainMissingFlags sets what a user is told who gives one of these flags to a command or to its subcommands.
func explainMissingFlags(c *cobra.Command, reason string, names ...string) {
	if c.Annotations == nil {
		c.Annotations = map[string]string{}
	}
	for _, name := range names {
		c.Annotations[missingFlagAnnotation+name] = reason
	}
}

// explainFlagError adds to an error of the flag parser. If the flag belongs to other commands, it names them.
func explainFlagError(c *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && c.HasParent() {
		name := unknown.GetSpecifiedName()
		if reason := whyFlagIsMissing(c, name); reason != "" && unknown.GetSpecifiedShortnames() == "" {
			return fmt.Errorf("%s takes no --%s. %s", pathBelowRoot(c), name, reason)
		}
	}
	return fmt.Errorf("%w; see %s --help", err, c.CommandPath())
}

// whyFlagIsMissing returns "" for a flag that kubedry does not define for any command.
func whyFlagIsMissing(c *cobra.Command, name string) string {
	for at := c; at != nil; at = at.Parent() {
		if reason, ok := at.Annotations[missingFlagAnnotation+name]; ok {
			return reason
		}
	}
	owners := sortedOnce(commandsWithFlag(c.Root(), name))
	if len(owners) == 0 {
		return ""
	}
	return fmt.Sprintf("--%s is for: %s", name, strings.Join(owners, ", "))
}

// commandsWithFlag names the commands at or below c whose help shows a flag. kubectl's own flags do not count.
func commandsWithFlag(c *cobra.Command, name string) []string {
	flag := c.PersistentFlags().Lookup(name)
	if flag == nil && !isKubectlCommand(c) {
		flag = c.Flags().Lookup(name)
	}
	shown := flag != nil && !flag.Hidden
	switch {
	case shown && isKubectlCommand(c):
		return []string{"kubectl's commands"}
	case shown:
		return []string{pathBelowRoot(c)}
	case isKubectlCommand(c):
		return nil
	}
	var owners []string
	for _, sub := range c.Commands() {
		owners = append(owners, commandsWithFlag(sub, name)...)
	}
	return owners
}

// pathBelowRoot returns a command's words without the program's name, such as "lab up".
func pathBelowRoot(c *cobra.Command) string {
	return strings.TrimPrefix(c.CommandPath(), c.Root().CommandPath()+" ")
}

// flagGroup is flags that several commands share.
type flagGroup interface {
	// parse checks the values that were given to a command, and works out what follows from them.
	parse(c *cobra.Command) error
}

// parseGroups parses the groups in order, and stops at the first error.
func parseGroups(c *cobra.Command, groups ...flagGroup) error {
	for _, group := range groups {
		if err := group.parse(c); err != nil {
			return err
		}
	}
	return nil
}
