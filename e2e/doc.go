// Package e2e tests kubedry as users run it: through the binary, against twins, labs and real kubelets.
// It has the stories in testdata, the differential suite, the soak test and the benchmarks.
//
// The test binary is kubedry itself, so it links the control plane. Every test here is skipped by -short.
// CONTRIBUTING.md says which stories are where.
package e2e
