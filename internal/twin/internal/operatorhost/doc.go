// Package operatorhost is the twin's side of the operators that run for real.
//
// When a kubelet starts the main container of a chosen workload, the Host has the twin's parent start that program
// (program.go). From then on the Host
//
//   - serves it the API, and notes what it asks for and is refused (api.go, requests.go),
//   - passes it the kubelet's probes and the API server's calls to its webhooks (calls.go),
//   - keeps its volumes and the Services that it can reach up to date (surroundings.go),
//   - frees the leader's Lease when no running program holds it (leases.go), and
//   - holds the twin's clock while it works (pace.go, await.go).
//
// A program that fails for want of something that a twin lacks is given up (giveup.go). Its pods are simulated from
// then on, and the analysis is told why.
//
// Everything here runs on the twin's clock. A time.Time is cluster time, and a wallTime is not.
// No lock is held across a sleep or a call to the parent.
package operatorhost
