// Package behaviour predicts what the API cannot show: whether an image exists, what a container does once it has
// started, and which sysctls a kubelet allows. The simulated kubelets ask a Model, which trusts these in order:
//
//  1. The rules of the user's assumptions file (model.go).
//  2. What the pods of the source, which is the real cluster that was copied, were seen to do. A profile is how long a
//     container takes and what it uses (profiles.go). A failure is how it fails (failures.go). A precedent is a
//     container that worked (precedents.go).
//  3. The image's registry (images.go, imageusers.go and imagelogins.go).
//  4. In a lab, the profile of a well-known image (imageprofiles.go).
//  5. A flaw in what a container is started with, which it did not have when it last worked (flaws.go, ports.go).
//  6. The defaults: a container starts at once and idles, and an init container or a Job's container succeeds.
//
// The Model notes what its answers rest on, so that the report can list that as assumptions.
//
// The package only reads: the snapshot, and the twin's informers. It opens no connection, and asks a registry only
// through the function that it is given.
package behaviour
