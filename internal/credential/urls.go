package credential

import (
	"regexp"
	"strings"
)

var (
	endOfURL = regexp.MustCompile(`[\s"<>]|\\[n"]|://|$`)
	// port matches what follows a colon that is not followed by a password.
	port = regexp.MustCompile(`^(\d{1,5}|\$[({]\w+[)}])([/?#,;']|$)`)
	// signature matches the parameters that are credentials only in a URL. findAssigned has the others.
	signature = regexp.MustCompile(`(?i)[?&](?:key|sig|(?:x-amz-|x-goog-)?signature)=([^&#'\\]{8,})`)
)

// findInURLs returns the credentials in the URLs of a text. A scheme, a user name, a host and a path are left alone.
func findInURLs(text string) []span {
	var spans []span
	for start := 0; ; {
		offset := strings.Index(text[start:], "://")
		if offset < 0 {
			return spans
		}
		start += offset + len("://")
		url := text[start : start+endOfURL.FindStringIndex(text[start:])[0]]
		if s := inUserinfo(url); s.end > s.start {
			spans = append(spans, span{start + s.start, start + s.end})
		}
		for _, m := range signature.FindAllStringSubmatchIndex(url, -1) {
			spans = append(spans, span{start + m[2], start + m[3]})
		}
	}
}

// inUserinfo finds the credential in a URL that has lost its scheme. net/url would refuse the many that
// have a variable for a host, or a password with an unescaped @, / or #, which drivers accept.
func inUserinfo(url string) span {
	user, rest, hasColon := strings.Cut(url, ":")
	if hasColon && !strings.ContainsAny(user, "/?[") && !port.MatchString(rest) {
		if at := strings.IndexByte(rest, '@'); at >= 0 && !strings.HasPrefix(rest[at:], "@sha256:") {
			authority := rest
			if end := strings.IndexAny(rest[at:], "/?,'"); end >= 0 {
				authority = rest[:at+end]
			}
			return span{len(user) + 1, len(user) + 1 + strings.LastIndexByte(authority, '@')}
		}
	}
	// Git hosts and Sentry take a token in place of the user.
	user, _, hasUser := strings.Cut(user, "@")
	if hasUser && !strings.ContainsAny(user, "/?") && len(user) >= 20 && looksGenerated(user) {
		return span{0, len(user)}
	}
	return span{}
}
