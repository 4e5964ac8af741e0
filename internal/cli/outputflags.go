package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/render"
	"github.com/kubedry/kubedry/internal/report"
)

// reportFlags says where a report goes, and in which formats.
type reportFlags struct {
	format    string
	fileFlags []string

	// files is set by parse.
	files []reportFile
}

// reportFile is one use of --report-file.
type reportFile struct {
	format render.Format
	path   string
}

func formatNames() string { return strings.Join(asStrings(render.Formats), ", ") }

func (f *reportFlags) addTo(c *cobra.Command) {
	addSection(c, reportSection, func(set *pflag.FlagSet) {
		set.StringVar(&f.format, "report", string(render.Text),
			"The format of the report on standard output: "+formatNames())
		set.StringArrayVar(&f.fileFlags, "report-file", nil, "Also write the report to a file, as FORMAT=FILE")
	})
	completeFlag(c, "report", completeOneOf(render.Formats...))
}

// parse refuses a file that could not be written, before the work and not after it.
//
// It also keeps --report-file from destroying what the command reads. For that it replaces the command's context
// with one under which a manifest.Reader refuses to read a report file, so call it before anything is read.
func (f *reportFlags) parse(c *cobra.Command) error {
	if !slices.Contains(render.Formats, render.Format(f.format)) {
		return fmt.Errorf("--report is one of %s, not %q", formatNames(), f.format)
	}
	for _, given := range f.fileFlags {
		file, err := parseReportFile(given)
		if err != nil {
			return err
		}
		samePath := func(other reportFile) bool { return filepath.Clean(other.path) == filepath.Clean(file.path) }
		if slices.ContainsFunc(f.files, samePath) {
			return fmt.Errorf("--report-file: %s is given twice", file.path)
		}
		f.files = append(f.files, file)
		c.SetContext(manifest.WithOutputs(c.Context(), file.path))
	}
	if len(f.files) == 0 {
		return nil
	}
	for _, input := range indirectInputs(c) {
		if err := manifest.CheckNotOutput(c.Context(), input); err != nil {
			return err
		}
	}
	return nil
}

func parseReportFile(given string) (reportFile, error) {
	format, path, _ := strings.Cut(given, "=")
	file := reportFile{format: render.Format(format), path: path}
	if path == "" || !slices.Contains(render.Formats, file.format) {
		return file, fmt.Errorf("--report-file is FORMAT=FILE, with one of %s, not %q", formatNames(), given)
	}
	if _, err := os.Stat(filepath.Dir(file.path)); err != nil {
		return file, fmt.Errorf("--report-file: %s cannot be written: %w", path, err)
	}
	existing, err := os.Stat(file.path)
	switch {
	case err == nil && existing.IsDir():
		return file, fmt.Errorf("--report-file: %s is a directory", path)
	case err == nil && existing.Mode().IsRegular() && isSnapshot(file.path):
		return file, fmt.Errorf("--report-file: %s is a snapshot; write to another file", path)
	}
	return file, nil
}

func isSnapshot(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close() //nolint:errcheck // read only
	return snapshot.HasHeader(file)
}

// indirectInputs returns the files that a command line may depend on, though no manifest.Reader reads them.
func indirectInputs(c *cobra.Command) []string {
	connection := newConnectionFlags()
	*connection.KubeConfig, _ = c.Flags().GetString("kubeconfig") // every command accepts this global flag
	inputs := append(connection.kubeconfigFiles(), repositoryConfig())
	if dash := c.ArgsLenAtDash(); dash >= 0 {
		// What follows is a program, which may read any file that it is given.
		for _, arg := range c.Flags().Args()[dash:] {
			_, value, _ := strings.Cut(arg, "=")
			inputs = append(inputs, arg, value)
		}
	}
	return inputs
}

func (f *reportFlags) isText() bool { return render.Format(f.format) == render.Text }

// publish writes a result, and sets the exit status from its verdict.
func (f *reportFlags) publish(con *console, verdict report.Verdict, result render.Result) error {
	con.exitStatus = verdictStatus[verdict]
	return f.write(con, result)
}

// write writes a result to standard output and to the files. A failure of one does not stop the others.
func (f *reportFlags) write(con *console, result render.Result) error {
	return errors.Join(f.writeFiles(result), f.writeStdout(con, result))
}

func (f *reportFlags) writeStdout(con *console, result render.Result) error {
	return result.Write(con.Out, render.Format(f.format), terminalOf(con.Out))
}

func (f *reportFlags) writeFiles(result render.Result) error {
	var problems []error
	for _, file := range f.files {
		var text bytes.Buffer
		err := result.Write(&text, file.format, render.Terminal{})
		if err == nil {
			err = os.WriteFile(file.path, text.Bytes(), 0o666)
		}
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

// plainFormat is --report for a command whose output is not a report. Such output is text or JSON.
type plainFormat struct{ json bool }

func (f *plainFormat) addTo(c *cobra.Command) {
	c.PersistentFlags().Var(f, "report", "The format of the output: text or json")
	completeFlag(c, "report", completeOneOf(render.Text, render.JSON))
}

// Type implements pflag.Value.
func (f *plainFormat) Type() string { return "string" }

// String implements pflag.Value.
func (f *plainFormat) String() string {
	if f.json {
		return string(render.JSON)
	}
	return string(render.Text)
}

// Set implements pflag.Value.
func (f *plainFormat) Set(value string) error {
	format := render.Format(value)
	if format != render.Text && format != render.JSON {
		return errors.New("this command writes only text or json")
	}
	f.json = format == render.JSON
	return nil
}

// print writes a result to standard output, with any credentials in it masked.
func (f *plainFormat) print(con *console, result fmt.Stringer) error {
	result = credential.MaskFields(result, credential.MaskText)
	if f.json {
		return render.WriteJSON(con.Out, result)
	}
	_, err := fmt.Fprint(con.Out, result)
	return err
}
