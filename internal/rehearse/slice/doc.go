// Package slice picks the part of a large cluster that a change can reach, so that a twin need play no more.
//
// A cluster's objects are sorted into parts, each of which is played whole or not at all:
//
//   - an application: workloads and their pods, with the Services, budgets, autoscalers and volumes that go with them
//   - a node, with the pods of its DaemonSets
//   - the rest of a namespace, such as its ConfigMaps and NetworkPolicies
//   - the rest of the cluster, such as its ClusterRoles and StorageClasses
//
// A slice starts with the cluster's infrastructure, all that is unsettled, and a guess at what the change reaches.
// The guess bears only on speed. After each play the twin returns a Footprint of what the change did reach. If that
// goes past the slice, the slice is widened and played again.
//
// The files footprint*.go run in the twin's process, and all else in the user's.
// docs/slices.md states the rules for users.
package slice
