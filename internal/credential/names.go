package credential

import (
	"regexp"
	"slices"
	"strings"
)

// nameClass is how strongly a name suggests that its value is a credential.
type nameClass int

const (
	// harmless names are those of settings and references, such as tokenExpirationSeconds and secretName.
	harmless nameClass = iota
	// possible names, such as MAPS_KEY, hold a credential if their value looks generated.
	possible
	// certain names, such as DB_PASSWORD, hold one whatever it looks like.
	certain
)

var (
	// nameKeywords has a part of every name that is not harmless. Most names have none, and need no further check.
	nameKeywords = []string{"pass", "pw", "secret", "token", "key", "cred", "auth", "psk", "salt", "cookie"}
	// nameWord matches the words of DB_PASSWORD, db-password and dbPassword alike.
	nameWord = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)

	// Words are often run together, as in PGPASSWORD, so these match a word's end.
	passwordWord = regexp.MustCompile(`(password|passwd|passphrase|passcode)s?$|` +
		`^(db|admin|root|user|smtp|key|store|require|ssh|bind)?(pass|pwd|pw)$`)
	secretWord = regexp.MustCompile(`(secret|token|credentials?|(api|secret|private|access|license)key)$|` +
		`^(creds|psk|authorization|masterauth)$`)

	// keyKinds say that the key which follows is a cryptographic one, and not that of a map.
	keyKinds = strings.Fields(`
		api secret private access signing encryption encrypt master license licence account app application auth
		shared client session hmac jwt tls ssl ssh admin root crypto cipher fernet unseal deploy subscription
		integration`)
	// encodings may follow a name without changing what it is, as in PASSWORD_B64.
	encodings = strings.Fields(`
		value values string data b base encoded plain plaintext text raw hash hex pem json`)
	// settingWords, after the word for a credential, make the name that of something about it.
	settingWords = strings.Fields(`
		name names namespace ref refs reference selector file files filename path paths dir directory location mount
		volume url uri endpoint host server port address addr issuer audience audiences type kind class provider
		store source from env var variable field attribute property param parameter header prefix suffix format
		method mode policy strategy scheme algorithm encoder encryption length len size min max count limit age ttl
		timeout lifetime lifespan duration interval period seconds minutes hours days expiration expiry expire
		expires rotation reset change enabled enable disabled required version command cmd stdin prompt hint label
		pattern regex template arn user username login authentication auth checksum sha`)
	// secretKinds say that the "secret" which follows is a Kubernetes Secret, given by its name.
	secretKinds = strings.Fields(`
		existing external pull tls ssl ca cert certs certificate config from target source credential credentials
		password token`)
	// upstreamKinds say that the "pass" which follows is one of nginx's directives, which take an address.
	upstreamKinds = strings.Fields(`proxy fastcgi uwsgi scgi grpc memcached`)
)

// classifyName returns the class of the name of a variable, a key, a flag or a header.
func classifyName(name string) nameClass {
	lower := strings.ToLower(name)
	if !containsAny(lower, nameKeywords) || name == "PWD" {
		return harmless
	}
	prefix, base, qualified := strings.Cut(name, "/")
	if !qualified {
		base = prefix
	} else if prefix == "checksum" { // charts restart pods by such annotations
		return harmless
	}
	words := nameWord.FindAllString(base, -1)
	for i := range words {
		words[i] = strings.ToLower(words[i])
	}
	for len(words) > 1 && slices.Contains(encodings, words[len(words)-1]) {
		words = words[:len(words)-1]
	}
	if slices.Contains(words, "existing") || slices.Contains(words, "public") {
		return harmless
	}
	for i, word := range slices.Backward(words) {
		isLast := i == len(words)-1
		previous := ""
		if i > 0 {
			previous = words[i-1]
		}
		switch {
		case word == "secret" && (qualified || slices.Contains(secretKinds, previous)): // annotations name Secrets too
			return possible
		case word == "pass" && (!isLast || slices.Contains(upstreamKinds, previous)):
			return possible
		case passwordWord.MatchString(word):
			return certain
		case secretWord.MatchString(word), word == "key" && slices.Contains(keyKinds, previous):
			if isLast {
				return certain
			}
			return possible
		case word == "key" && previous != "", isLast && (word == "auth" || word == "salt" || word == "cookie"):
			return possible
		case slices.Contains(settingWords, word):
			return harmless
		}
	}
	return harmless
}

// isCredential reports whether a value is a credential, given that its name is of class s.
func (s nameClass) isCredential(value string) bool {
	switch {
	case s == harmless, isReferenceOrMask(value), setting.MatchString(value), filePath.MatchString(value):
		return false
	case strings.Contains(value, "://") && !strings.ContainsAny(value, " \n"):
		return s == certain && len(findInURLs(value)) == 0 && !strings.Contains(value, Mask) // a URL keeps its host
	}
	return s == certain || !strings.ContainsAny(value, " \n") && looksGenerated(value)
}

var (
	setting = regexp.MustCompile(`^(?i:true|false|yes|no|on|off|null|nil|none|0|1|~|` +
		`enabled|disabled|required|optional|auto)$`)
	filePath = regexp.MustCompile(`^(~|\.{1,2})?/[a-z.][a-z0-9_.-]*(/[\w.@$(){}-]+)+/?$|^\.{0,2}/[\w-]+\.[a-z]+$`)
	// reference matches what a shell, the kubelet or a template will fill in, and what others have masked.
	reference = regexp.MustCompile(`^(\$+[({]|\{\{|%[({]|` + "`" + `)|` +
		`^(\$[A-Z_][A-Z0-9_]*|\$[a-z_][a-zA-Z_.:-]*|\$\d|%[sv]|<[\w .'-]*>?|\*+|\{\}|\[\])$`)
	masked = regexp.MustCompile(`^((?i:bearer|basic|token) )?` + Mask + `($|[^A-Za-z0-9])`)

	alphanumericRun = regexp.MustCompile(`[A-Za-z0-9]{10,}`)
)

// isReferenceOrMask reports whether a value reveals nothing: it is blank, a reference to a credential, or a mask.
func isReferenceOrMask(value string) bool {
	return strings.TrimSpace(value) == "" || reference.MatchString(value) || masked.MatchString(value)
}

// looksGenerated reports whether a value has a long run of letters and digits, as no name or word has.
func looksGenerated(value string) bool {
	return slices.ContainsFunc(alphanumericRun.FindAllString(value, -1), mixesLettersAndDigits)
}

func mixesLettersAndDigits(text string) bool {
	return strings.ContainsAny(text, "0123456789") && strings.ToLower(text) != strings.ToUpper(text)
}
