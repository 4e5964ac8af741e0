// Package helm lets `kubedry ship` run the user's own Helm. It renders no chart, and does none of Helm's work.
//
// A [Command] is a checked command line, with its values read once. A [Release] says where Helm keeps its records,
// and reads them as a [History]. Helm never gets a cluster's credentials: it runs through a proxy, behind which
// these transports see each of its requests:
//
//   - A [Learner] notes what Helm writes to a twin. Dry runs of those writes in the real cluster make the plan.
//   - A [Gate] lets Helm write to the real cluster only if that plan still holds, and journals each write.
//   - A [Holder] keeps some writes of a rollback from the cluster, such as the deletion of a PersistentVolumeClaim.
//
// An [Origin] is what going back needs to know of the release before the change.
package helm
