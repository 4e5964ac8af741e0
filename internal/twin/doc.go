// Package twin starts a twin in a child process, and is the client of the twin's control API. It links none of the
// control plane: that is in twin/server, which the child runs.
//
// What runs where:
//
//	parent (a command, or a lab's daemon)          child (kubedry __twin)
//	  Start ───────── load a cluster ──────────►     twin/server boots the control plane
//	  Run ─────────── do a job ────────────────►     Job.Do gets a Cluster, on the twin's clock
//	  Twin.OpenLab ── open to users ───────────►     twin/server serves the lab's two ports
//	  Options.LookUp, Options.Program ◄── calls out ── a job asks for what needs the network or a process
//	  twin/runner ◄──────────────────── calls out ── a kubelet starts an operator's real program
//
// routes.go lists every call, and package twin/control is the protocol. The child makes no connection of its own: it
// inherits a socket for the calls in each direction, and the listening sockets of its ports. It ends as soon as the
// first of those is closed, so it cannot outlive its parent, however the parent dies.
//
// The packages below twin may import those of levels 0 and 1, and never analysis. Only twin/server and the packages
// below twin/internal link the control plane.
package twin
