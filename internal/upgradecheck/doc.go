// Package upgradecheck tells which of kubedry's files must be looked at after an upgrade of Kubernetes.
//
// Some of kubedry's code depends on upstream in ways that the compiler cannot check: it repeats upstream's wiring
// or logic, overwrites its variables, or quotes its messages. The file upstream.txt lists each such dependency.
// The messages that the analysis matches are declared in package analysis/upstream instead.
// The test of this package reads upstream's source from the module cache, and fails for each one that has changed.
// docs/releasing.md says what to do then.
//
// No program imports this package, and its test does not link the control plane.
package upgradecheck
