// Package gitops describes what a Git repository asks of a cluster, as a list of apps. It is plain data that can cross
// to a twin's process. The packages below it do the work of kubedry plan:
//
//   - git finds the base revision, and copies its files out of the repository.
//   - tree reads the files of one revision.
//   - chart fetches and renders Helm charts.
//   - build turns the files of one revision into apps.
//   - pullrequest compares two revisions, and points findings to the lines that differ.
//   - syncer applies apps in a twin, as Argo CD, Flux, Helm or kubectl would.
package gitops
