// Package cli is the command line. A command parses its flags, calls a package, and prints the result.
//
// Flags that several commands share come in groups, one to a file: connectionFlags, sourceFlags, twinFlags,
// verdictFlags, configFlag and reportFlags. A command adds only the groups that it uses. Each group has an addTo
// method that defines its flags, and most have a parse method that checks their values.
//
// This is the top level. It may import any package of kubedry except twin/server, which links the control plane
// and is imported only by cmd/kubedry and the end-to-end tests. No package below internal imports cli.
package cli
