// Package untranslated keeps kubectl from loading the translations of its help texts. It would do so while packages are
// initialised, which delays each of kubedry's processes, and kubedry's own texts are in English only.
//
// Go initialises the packages that are ready in the order of their paths,
// so this package comes before kubectl's commands as long as it imports nothing else.
package untranslated

import "k8s.io/kubectl/pkg/util/i18n"

func init() {
	_ = i18n.SetLoadTranslationsFunc(func() error { return nil }) // it fails only if they have been loaded
}
