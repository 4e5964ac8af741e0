// Package render writes a result in each output format: text for a terminal, JSON for a program, HTML for a browser,
// Markdown for a pull request, and JUnit XML for a pipeline's test report.
//
// Rehearsal, Diagnosis, Sweep and Shipment each turn a type of package report into a Result. They mask its
// credentials first, so no format can show one. Text is laid out in text*.go. HTML, Markdown and JUnit all start
// from a document (document.go). phrases.go has the sentences that the formats share.
//
// The package decides nothing, reads no cluster and opens no file. Of kubedry it imports only the lowest level:
// report, kube, credential and textfmt.
package render
