// Package controlplane wires upstream's etcd, API server, controller manager and scheduler together in memory,
// so that they can run on a virtual clock.
//
// The clock moves only while every goroutine waits on a timer, or on a channel that was made under that clock.
// Most departures from upstream's own wiring are there to keep that true, and the rest are for speed. Each names
// the upstream file that it is for, and internal/upgradecheck fails when that code changes.
//
// Upstream keeps process-wide state, so a process can start one control plane, and stops it by exiting.
// Linking this package takes long. Logic that can be tested alone belongs in its subpackages.
//
// The package writes only to Options.Dir and Options.AuditLog, and opens no socket: all that the API server calls goes
// through Options.Egress. It knows neither the kubelets nor the stand-ins, and only twin/server imports it.
package controlplane
