// Package fault is the catalogue of reversible faults, and the code that injects, checks and restores one.
//
// A Fault is data: one YAML file in the directory catalogue. A Client takes it through these steps:
//
//   - Find matches the fault's roles with objects, and returns an Injection.
//   - Inject breaks the cluster, and adds a Backup to the Injection before each write.
//   - Check tests whether the cluster works.
//   - Restore puts the backups back.
//
// A Client uses only the Kubernetes API and an Environment, so it works on a twin, a lab and a real cluster alike.
package fault
