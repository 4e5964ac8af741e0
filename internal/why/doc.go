// Package why says what is wrong in a cluster now, with no twin and no change.
//
// It turns a copy of the cluster into evidence, and has package analysis judge that with the rules that also judge
// rehearsals. It is given the copy, so it never reads or writes a real cluster, and it never starts a twin.
package why
