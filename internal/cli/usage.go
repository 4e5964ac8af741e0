package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// The titles of the sections in which help shows flags.
const (
	ownSection        = "Flags"
	connectionSection = "Flags that choose the cluster"
	twinSection       = "Flags for the twin"
	verdictSection    = "Flags for the verdict"
	reportSection     = "Flags for the report"
)

var sectionOrder = []string{ownSection, connectionSection, twinSection, verdictSection, reportSection}

// sectionOf returns the title under which help shows a flag.
func sectionOf(flag *pflag.Flag) string {
	if title, ok := flag.Annotations[sectionAnnotation]; ok {
		return title[0]
	}
	return ownSection
}

// flagsInSection returns those of a command's flags, inherited or not, that help shows under a title.
func flagsInSection(c *cobra.Command, title string) *pflag.FlagSet {
	section := pflag.NewFlagSet(title, pflag.ContinueOnError)
	for _, set := range []*pflag.FlagSet{c.LocalFlags(), c.InheritedFlags()} {
		set.VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden && sectionOf(flag) == title {
				section.AddFlag(flag)
			}
		})
	}
	return section
}

// writeUsage writes what cobra's usage has, but with the flags in sections, so that kubedry's flags stand apart
// from those of a kubectl command.
func writeUsage(c *cobra.Command) error {
	var text strings.Builder
	text.WriteString("Usage:\n")
	if c.Runnable() {
		fmt.Fprintf(&text, "  %s\n", c.UseLine())
	}
	if c.HasAvailableSubCommands() {
		fmt.Fprintf(&text, "  %s [command]\n", c.CommandPath())
	}
	if len(c.Aliases) > 0 {
		fmt.Fprintf(&text, "\nAliases:\n  %s\n", c.NameAndAliases())
	}
	if c.HasExample() {
		fmt.Fprintf(&text, "\nExamples:\n%s\n", c.Example)
	}
	writeSubcommands(&text, c)
	for _, title := range sectionOrder {
		if section := flagsInSection(c, title); section.HasFlags() {
			fmt.Fprintf(&text, "\n%s:\n%s", title, section.FlagUsages())
		}
	}
	if c.HasAvailableSubCommands() {
		fmt.Fprintf(&text, "\nUse \"%s [command] --help\" for a command's flags and examples.\n", c.CommandPath())
	}
	_, err := io.WriteString(c.OutOrStderr(), text.String())
	return err
}

func writeSubcommands(text *strings.Builder, c *cobra.Command) {
	ungrouped := &cobra.Group{Title: "Commands:"}
	if len(c.Groups()) > 0 {
		ungrouped.Title = "Other commands:"
	}
	for _, group := range append(slices.Clone(c.Groups()), ungrouped) {
		var lines strings.Builder
		for _, sub := range c.Commands() {
			if sub.GroupID == group.ID && (sub.IsAvailableCommand() || sub.Name() == "help") {
				fmt.Fprintf(&lines, "  %-*s %s\n", sub.NamePadding(), sub.Name(), sub.Short)
			}
		}
		if lines.Len() > 0 {
			fmt.Fprintf(text, "\n%s\n%s", group.Title, lines.String())
		}
	}
}
