// Package drill breaks a lab or a practice cluster with faults from the catalogue, and scores the learner who fixes it.
//
// Each method of Runner is one command of "kubedry drill", and runs in a process of its own. Between commands the
// drill is kept in a file and, for a real cluster, also in a Secret of that cluster; see store.go.
//
// It writes to a real cluster only if Runner.Context names one, or if the running drill was started that way.
package drill
