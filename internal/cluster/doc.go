// Package cluster groups the packages that read a cluster, or a description of one, before a twin starts as it.
// It has no code of its own.
//
//   - live lists a running cluster through its API server.
//   - snapshot is the result of that, with the types that could not be read, and the file that stores it.
//   - manifest reads YAML and JSON from wherever kubectl's -f and -k can.
//   - builtin describes the built-in cluster, for users who have none to copy.
//   - source decides which of these --against names.
//   - infer adds the objects that were not read but must exist, such as the Secret of a running pod.
//
// These packages may read local files, fetch the URLs that the user names and send GET requests to a cluster.
// They never write to a cluster, and the only file that they write is a snapshot. They know nothing of the twin
// or of findings: besides each other they import only level 0, such as kube and credential.
package cluster
