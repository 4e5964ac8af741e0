// Package kube answers questions about Kubernetes objects: which object a reference means, who owns a pod,
// what a pod refers to, and which endpoints and node agents carry a Service's traffic.
// The twin and the analysis both use these answers, so the two cannot disagree.
//
// The package and its subpackages are the lowest layer. They make no request, and import
// nothing else of kubedry.
package kube
