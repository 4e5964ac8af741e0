// Package render writes a result for where it will be read: a terminal, a program, a browser, a pull request or a pipeline's test report.
// Each function that makes a Result masks the credentials in it first, so no format can show one.
package render

import (
	"io"

	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/report"
)

// Format is a way to write a result.
type Format string

// The formats.
const (
	Text     Format = "text"
	JSON     Format = "json"
	Markdown Format = "markdown"
	HTML     Format = "html"
	JUnit    Format = "junit"
)

// Formats lists them all.
var Formats = []Format{Text, JSON, Markdown, HTML, JUnit}

// Result is what a command came to.
type Result struct {
	text     func(io.Writer, Terminal) error
	json     func(io.Writer) error
	document document
}

// Write writes r in one of Formats. Only text has a use for the terminal.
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
	default:
		return r.text(w, t)
	}
}

// Rehearsal is the result of one.
func Rehearsal(r report.Report) Result {
	r = credential.MaskFields(r, credential.MaskText)
	return Result{
		text:     func(w io.Writer, t Terminal) error { return writeText(w, r, t) },
		json:     func(w io.Writer) error { return WriteJSON(w, r.Complete()) },
		document: rehearsalDocument(r),
	}
}

// Diagnosis is the result of why.
func Diagnosis(r report.Report) Result {
	r = credential.MaskFields(r, credential.MaskText)
	result := Rehearsal(r)
	result.text = func(w io.Writer, t Terminal) error { return writeDiagnosis(w, r, t) }
	result.document.Label, result.document.Summary = healthLabel(r.Verdict), diagnosisSummary(r)
	result.document.Sections[0].NoTimeline = true
	return result
}

// Sweep is the result of one.
func Sweep(s report.Sweep) Result {
	s = credential.MaskFields(s, credential.MaskText)
	return Result{
		text:     func(w io.Writer, t Terminal) error { return writeSweep(w, s, t) },
		json:     func(w io.Writer) error { return WriteJSON(w, s) },
		document: sweepDocument(s),
	}
}

// Shipment is the record of a real change. Its text has only those parts, or with none all of them.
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
