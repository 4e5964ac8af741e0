// Package runner runs the real programs of operators, in a twin's parent process and on the wall clock.
//
// The twin can open no connection and start no process, so it describes each program in a Spec and asks its parent.
// A program from an image runs in a sandbox, whose network has only the twin's API and the Services of the other
// programs. A program of this machine runs as it is, with a kubeconfig.
//
// spec.go and calls.go have the types that cross between the two processes. The twin's side is
// twin/internal/operatorhost.
package runner
