// Package server is a twin's own process: it serves the control API that package twin declares, and runs the cluster
// on the twin's clock. Only cmd/kubedry and the end-to-end tests import it, so that few binaries link the control
// plane.
//
// The process has two sides. Outside the clock are the handlers of the parent's calls (api.go), the watchdog and the
// watch on memory. On the clock are the cluster (start.go, cluster.go), the jobs and the handlers of a lab's users
// (lab.go). A handler outside hands its work to the clock as a task (process.go). Calls to the parent (parent.go) go
// the other way, through package bridge.
//
// A twin writes only to its private directory, a lab's audit log and the profiles that KUBEDRY_PROFILE asks for.
// It opens no connection, and knows no credential of the user's cluster. This package never imports the analysis:
// the code that judges a cluster reaches this process as Work.
package server
