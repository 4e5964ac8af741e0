package render

import (
	"io"

	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/report"
)

// Format is a way to write a result.
type Format string

// These are the values of --report.
const (
	Text     Format = "text"
	JSON     Format = "json"
	Markdown Format = "markdown"
	HTML     Format = "html"
	JUnit    Format = "junit"
	GitHub   Format = "github"
	GitLab   Format = "gitlab"
)

// Formats lists every format.
var Formats = []Format{Text, JSON, Markdown, HTML, JUnit, GitHub, GitLab}

// Result is a command's result, ready to be written in any format.
type Result struct {
	text     func(io.Writer, Terminal) error
	json     func(io.Writer) error
	document document
}

// Write writes r in one of Formats. Only the text format depends on t.
func (r Result) Write(w io.Writer, format Format, t Terminal) error {
	switch format {
	case JSON:
		return r.json(w)
	case Markdown:
		return writeMarkdown(w, r.document)
	case HTML:
		return writeHTML(w, r.document)
	case JUnit:
		return writeJUnit(w, r.document)
	case GitHub:
		return writeGitHubAnnotations(w, r.document)
	case GitLab:
		return writeGitLabCodeQuality(w, r.document)
	default:
		return r.text(w, t)
	}
}

// Rehearsal returns the result for a rehearsal's report.
func Rehearsal(r report.Report) Result {
	r = credential.MaskFields(r, credential.MaskText)
	return Result{
		text:     func(w io.Writer, t Terminal) error { return writeText(w, r, t) },
		json:     func(w io.Writer) error { return WriteJSON(w, r.Complete()) },
		document: rehearsalDocument(r),
	}
}

// Diagnosis returns the result for a report of `kubedry why`.
func Diagnosis(r report.Report) Result {
	r = credential.MaskFields(r, credential.MaskText)
	result := Rehearsal(r)
	result.text = func(w io.Writer, t Terminal) error { return writeDiagnosis(w, r, t) }
	result.document.Label = healthLabel(r.Verdict)
	result.document.Summary = diagnosisSummary(r)
	result.document.Sections[0].NoTimeline = true
	return result
}

// Sweep returns the result for a sweep's report.
func Sweep(s report.Sweep) Result {
	s = credential.MaskFields(s, credential.MaskText)
	return Result{
		text:     func(w io.Writer, t Terminal) error { return writeSweep(w, s, t) },
		json:     func(w io.Writer) error { return WriteJSON(w, s) },
		document: sweepDocument(s),
	}
}

// Shipment returns the result for the record of a real change.
// If parts are given, the text format has only those. The other formats are always whole.
func Shipment(s report.Shipment, parts ...Part) Result {
	s = credential.MaskFields(s, credential.MaskText)
	if len(parts) == 0 {
		parts = []Part{TargetPart, ChainPart, DiffPart, PredictionPart, OutcomePart}
	}
	return Result{
		text:     func(w io.Writer, t Terminal) error { return writeShipment(w, s, t, parts...) },
		json:     func(w io.Writer) error { return WriteJSON(w, s.Complete()) },
		document: shipmentDocument(s),
	}
}
