// Package plan describes a change as the exact API requests that make it.
// `kubedry ship` rehearses a plan in a twin, and then sends the same requests to the real cluster.
//
// The files fall into four groups:
//
//   - The data: a [Plan] is a list of [Step]s, and each step makes an [Edit] to a [Target].
//     See plan.go, step.go, edit.go, target.go, section.go, risk.go and managedfields.go.
//   - draft*.go: a [Draft] learns the steps from kubectl, by turning each of its writes into a dry run.
//   - impact*.go: [Plan.Dependents] and [Plan.Impact] tell what a plan would destroy without naming it.
//   - run*.go: a [Run] sends the steps, each pinned to the version that was checked. It can then drain nodes.
//
// Only a Run writes to a cluster.
package plan
