// Package report defines the results of rehearsals, sweeps and shipped changes, and the policy that turns findings
// into a verdict.
//
// The JSON form of these types is a public contract: fields may be added, but never changed or removed. The comments
// on the types and their fields become the descriptions in the directory schemas. After editing one, run
// `go test ./schemas -update`.
//
// The package is at the lowest level, and of kubedry imports only kube. It lays out no text: that is for render.
package report
