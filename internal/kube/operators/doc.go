// Package operators describes the operators whose real programs run in a twin: which of them the user has asked for,
// what they have done, and what the status of a custom resource says of their work.
//
// It is plain data and pure functions, which the twin and the analysis share. docs/operators.md is the manual.
package operators
