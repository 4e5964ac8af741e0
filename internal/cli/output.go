package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/render"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// reportFile is one use of --report-file.
type reportFile struct {
	format render.Format
	path   string
}

func formatNames() string {
	return strings.Join(textfmt.Each(render.Formats, func(f render.Format) string { return string(f) }), ", ")
}

// parseOutputs refuses a file that could not be written, before the work and not after it.
func (f *rehearsalFlags) parseOutputs() error {
	if !slices.Contains(render.Formats, render.Format(f.report)) {
		return fmt.Errorf("--report is one of %s, not %q", formatNames(), f.report)
	}
	f.files = nil
	for _, given := range f.reportFiles {
		format, path, _ := strings.Cut(given, "=")
		file := reportFile{render.Format(format), filepath.Clean(path)}
		_, noDirectory := os.Stat(filepath.Dir(file.path))
		switch info, err := os.Stat(file.path); {
		case path == "" || !slices.Contains(render.Formats, file.format):
			return fmt.Errorf("--report-file is FORMAT=FILE, with one of %s, not %q", formatNames(), given)
		case noDirectory != nil:
			return fmt.Errorf("--report-file: %s cannot be written: %w", path, noDirectory)
		case err == nil && info.IsDir():
			return fmt.Errorf("--report-file: %s is a directory", path)
		case err == nil && info.Mode().IsRegular() && isSnapshot(file.path):
			return fmt.Errorf("--report-file: %s is a snapshot; write to another file", path)
		case slices.ContainsFunc(f.files, func(other reportFile) bool { return other.path == file.path }):
			return fmt.Errorf("--report-file: %s is given twice", path)
		}
		f.files = append(f.files, file)
	}
	return nil
}

// validatePlain is for a command whose output is no report.
func (f *rehearsalFlags) validatePlain(command string) error {
	if err := f.validate(); err != nil {
		return err
	}
	if !f.isText() && !f.isJSON() || len(f.files) > 0 {
		return fmt.Errorf("%s writes only text or json, and only to standard output", command)
	}
	return nil
}

func (f *rehearsalFlags) isText() bool { return render.Format(f.report) == render.Text }
func (f *rehearsalFlags) isJSON() bool { return render.Format(f.report) == render.JSON }

// print writes what is no report.
func (f *rehearsalFlags) print(result fmt.Stringer) error {
	result = credential.MaskFields(result, credential.MaskText)
	if f.isJSON() {
		return render.WriteJSON(f.streams.Out, result)
	}
	_, err := fmt.Fprint(f.streams.Out, result)
	return err
}

// publish writes a result with a verdict, wherever it was asked for. One place that fails does not keep it from the others.
func (f *rehearsalFlags) publish(verdict report.Verdict, result render.Result) error {
	f.exitWith(verdictStatus[verdict])
	return errors.Join(f.writeFiles(result), f.writeOut(result))
}

func (f *rehearsalFlags) writeOut(result render.Result) error {
	return result.Write(f.streams.Out, render.Format(f.report), terminalOf(f.streams.Out))
}

func (f *rehearsalFlags) writeFiles(result render.Result) (problems error) {
	for _, file := range f.files {
		var text bytes.Buffer
		err := result.Write(&text, file.format, render.Terminal{})
		if err == nil {
			err = os.WriteFile(file.path, text.Bytes(), 0o666)
		}
		problems = errors.Join(problems, err)
	}
	return problems
}
