// Package change defines what a change to a cluster is, and records what one asks of the API server.
//
// A Change states its Intent and can be started. The Run that it returns gives a Record, which the analysis needs
// in order to judge fairly: what was asked for is no finding. Changes compose into a Sequence.
//
// Each kind of change has a package below this one:
//
//	kubectl  one of kubectl's own commands
//	program  the user's program, such as Helm or a script
//	plan     the very requests that ship or undo will send
//	fault    a fault of the catalogue
//	upgrade  a drain, a reboot and an uncordon of each batch of nodes
//
// Each of them has a plain description, which is made in the user's process and crosses to the twin's as JSON, and a
// function NewChange in change.go, which binds that description to a cluster in the twin's process.
//
// This package imports neither the twin nor the analysis, and writes to no cluster by itself.
package change
