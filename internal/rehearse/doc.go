// Package rehearse makes a change in a twin and reports what came of it.
//
// A rehearsal spans two processes, and the names of the files say which:
//
//   - run.go is the user's process. Run sends a Request to a new twin, has an unchanged twin repeat whatever is in
//     doubt, and decides the verdict.
//   - twins.go starts those twins. Of a large cluster they have only a slice, which begins with guess.go.
//   - request.go has what crosses between the processes, as JSON.
//   - Each file named twin_*.go is the twin's process, and runs on the twin's clock. Play lets the source settle,
//     starts the change, watches until the cluster is at rest, and then makes its experiments.
//
// This package collects evidence and leaves the findings to the analysis. It never touches a real cluster.
package rehearse
