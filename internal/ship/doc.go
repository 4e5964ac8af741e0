// Package ship makes a change in a real cluster, and rolls it back if it goes worse than its rehearsal.
//
// A change goes through these steps. Each is recorded before it begins, and nothing is written before "write".
//
//	target     find out who the user is, and which cluster this is     cluster.go
//	check      turn the command into a plan by dry runs, and show it   draft.go, check.go, diff.go, permissions.go
//	rehearse   run the plan in a twin                                  rehearse.go
//	confirm    ask the user, then look for what has changed meanwhile  confirm.go
//	write      run the plan in the cluster, and keep an undo file      write.go
//	watch      wait until the cluster has settled, or shows an error   watch.go
//	roll-back  revert all that can be reverted without loss or harm    rollback*.go
//	verify     wait until the cluster has recovered                    rollback_verify.go
//
// If Helm makes the change (helm*.go), a rehearsal shows its requests, and dry runs of those make the plan.
// Helm then runs in place of the plan, and a rollback or an undo runs Helm too.
//
// An undo (undo.go) goes through the same steps, with a plan that is made from an undo file.
// Package history stores the records, and package undo works out the requests that revert a change.
package ship
