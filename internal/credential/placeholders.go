package credential

import (
	"bytes"
	"crypto/rand"
	"encoding/base32"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/argon2"
)

// A placeholder stands for a credential in a snapshot. It is Mask, a salt and a fingerprint of the value, in 20
// letters and digits, so it is valid in a URL, in a script and as base64. All of this is part of the snapshot format.
const (
	saltLength = 10
	// fingerprintLength makes 20 bits. A changed value is taken for the old one once in a million times, and one in
	// a million wrong guesses at a value matches too.
	fingerprintLength     = 4
	placeholderExpression = Mask + `[a-z2-7]{14}`

	argonPasses, argonKiB = 1, 16 << 10
)

var placeholder = regexp.MustCompile(placeholderExpression)

// IsPlaceholder reports whether value is one that Placeholders.For could return.
func IsPlaceholder(value string) bool {
	return len(value) == len(Mask)+saltLength+fingerprintLength && placeholder.MatchString(value)
}

// Placeholders is the set of placeholders of one snapshot. The zero value is empty. After the last call of Collect
// it is safe for concurrent use.
type Placeholders struct {
	salts     []string
	collected map[string]bool

	newSalt sync.Once
	// cache has a func() string for each salt and value, since a fingerprint is slow by design.
	cache sync.Map
}

// maxSalts bounds the work of recognising a value. A snapshot has one, unless it was put together from several.
const maxSalts = 4

// Collect adds the placeholders that occur in data to the set.
func (p *Placeholders) Collect(data []byte) {
	if !bytes.Contains(data, []byte(Mask)) {
		return
	}
	if p.collected == nil {
		p.collected = map[string]bool{}
	}
	for _, found := range placeholder.FindAll(data, -1) {
		p.collected[string(found)] = true
		salt := string(found[len(Mask):][:saltLength])
		if len(p.salts) < maxSalts && !slices.Contains(p.salts, salt) {
			p.salts = append(p.salts, salt)
		}
	}
}

// Empty reports whether no placeholder has been collected.
func (p *Placeholders) Empty() bool { return len(p.collected) == 0 }

// For returns the placeholder for a value, which is the same each time. It has the salt of the collected
// placeholders, or a new salt if there are none.
func (p *Placeholders) For(value string) string {
	if IsPlaceholder(value) {
		return value
	}
	p.newSalt.Do(func() {
		if len(p.salts) == 0 {
			p.salts = []string{strings.ToLower(rand.Text()[:saltLength])}
		}
	})
	return p.salted(p.salts[0], value)
}

// Recognise returns the collected placeholder that stands for a value, or else the value.
func (p *Placeholders) Recognise(value string) string {
	if IsPlaceholder(value) {
		return value
	}
	for _, salt := range p.salts {
		if candidate := p.salted(salt, value); p.collected[candidate] {
			return candidate
		}
	}
	return value
}

func (p *Placeholders) salted(salt, value string) string {
	once, _ := p.cache.LoadOrStore(salt+value, sync.OnceValue(func() string {
		hash := argon2.IDKey([]byte(value), []byte(salt), argonPasses, argonKiB, 1, 16)
		return Mask + salt + strings.ToLower(base32.StdEncoding.EncodeToString(hash)[:fingerprintLength])
	}))
	return once.(func() string)()
}
