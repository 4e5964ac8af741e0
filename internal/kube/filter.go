package kube

// Filter returns the items for which keep is true, in order and in a new slice.
// Lists of objects are often shared with an informer's cache, so they must not be changed in place.
func Filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
