package credential

import (
	"regexp"
	"slices"
	"strings"
)

// pattern matches a credential: with its first group that takes part, or as a whole if it has none.
type pattern struct {
	// keywords has texts of which every match contains one. Looking for them is far quicker than matching.
	keywords []string
	regexp   *regexp.Regexp
}

func newPattern(expression string, keywords ...string) pattern {
	return pattern{keywords, regexp.MustCompile(expression)}
}

// minTokenLength is a length that no match of tokenPatterns is below.
const minTokenLength = 16

// tokenPatterns has the credentials that can be recognised by their shape. The issuers' prefixes and minimum lengths
// are those of the rules of Gitleaks (github.com/gitleaks/gitleaks, config/gitleaks.toml at b58d3f10).
// Longer tokens match too.
var tokenPatterns = []pattern{
	newPattern(placeholderExpression, Mask),
	// The first form is a whole PEM block, and the second one that is cut short.
	newPattern(`-----BEGIN[ A-Z0-9]*PRIVATE KEY(?: BLOCK)?-----`+
		`(?:(?:-{0,4}[\w\s+/=:,.\\"'])*?-?-----END[ A-Z0-9]*-----|`+
		`(?:(?:[\s+-]|\\+[nr])*[A-Za-z0-9+/=]{16,})+(?:(?:\r?\n[ +-]*|\\+n)[A-Za-z0-9+/]+=*(?:(?m:$)|\\+n))?)`,
		"PRIVATE KEY"),
	// The same in base64, as in a kubeconfig: for PKCS #8, RSA, EC and OpenSSH.
	newPattern(`LS0tLS1CRUdJTiB(?:QUklWQVRF|SU0EgUFJJVkFU|FQyBQUklWQVRF|PUEVOU1NIIFBS)[A-Za-z0-9+/]+=*`,
		"LS0tLS1CRUdJTiB"),
	// JSON Web Token
	newPattern(`\beyJ[\w-]{10,}\.ey[\w-]{10,}\.[\w-]*`, "eyJ"),
	// GitHub
	newPattern(`gh[opsur]_[A-Za-z0-9]{36,}|github_pat_\w{82,}`,
		"ghp_", "gho_", "ghs_", "ghu_", "ghr_", "github_pat_"),
	// GitLab
	newPattern(`gl(?:pat|dt|rt|ptt|cbt|oas|agent)-[\w-]{20,}(?:\.\w+)*`,
		"glpat-", "gldt-", "glrt-", "glptt-", "glcbt-", "gloas-", "glagent-"),
	// AWS
	newPattern(`\bA[KS]IA[A-Z2-7]{16}\b`, "AKIA", "ASIA"),
	// Google Cloud
	newPattern(`\bAIza[\w-]{35,}`, "AIza"),
	// Microsoft Entra
	newPattern(`[\w~.]{3}\dQ~[\w~.-]{31,}`, "Q~"),
	// DigitalOcean
	newPattern(`\bdop_v1_[a-f0-9]{64,}`, "dop_v1_"),
	// Slack
	newPattern(`\b(?:xox[abeoprs]|xapp)-\d[A-Za-z0-9-]{10,}`, "xox", "xapp-"),
	// Slack's webhooks
	newPattern(`hooks\.slack\.com/(?:services|workflows|triggers)/([A-Za-z0-9+/]{43,})`, "hooks.slack.com"),
	// Teams' webhooks
	newPattern(`\.webhook\.office\.com/webhookb2/[\w@-]+/IncomingWebhook/([a-z0-9]{32})`, "webhook.office.com"),
	// Stripe
	newPattern(`\b[sr]k_(?:test|live|prod)_[A-Za-z0-9]{10,}`, "k_test_", "k_live_", "k_prod_"),
	// SendGrid
	newPattern(`\bSG\.[\w=.-]{66,}`, "SG."),
	// Anthropic, OpenAI
	newPattern(`\bsk-(?:ant|proj|svcacct|admin)-[\w-]{90,}`, "sk-ant-", "sk-proj-", "sk-svcacct-", "sk-admin-"),
	// Hugging Face
	newPattern(`\bhf_[A-Za-z]{34,}`, "hf_"),
	// npm
	newPattern(`\bnpm_[A-Za-z0-9]{36,}`, "npm_"),
	// PyPI
	newPattern(`pypi-AgEIcHlwaS5vcmc[\w-]{50,}`, "pypi-AgE"),
	// Vault
	newPattern(`\bhv[sb]\.[\w-]{90,}`, "hvs.", "hvb."),
	// Grafana
	newPattern(`\bglsa_\w{41,}|\bglc_[A-Za-z0-9+/]{32,}=*`, "glsa_", "glc_"),
	// age
	newPattern(`AGE-SECRET-KEY-1[A-Z0-9]{58,}`, "AGE-SECRET-KEY-1"),
}

// argument matches a word of a command, and sameCommand what may come between a program and one of its flags.
const (
	argument    = `(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"';|&\\-][^\s"';|&\\]*))`
	sameCommand = `\b(?:[^\n;|&]|\\\n)*?\s`
)

// commandPatterns has the flags that take a credential, though their names do not say so.
var commandPatterns = []pattern{
	newPattern(`\b(?:mysql|mariadb)[\w-]*`+sameCommand+`-p`+argument, "mysql", "mariadb"),
	newPattern(`\b(?:redis|valkey)-cli`+sameCommand+`-a +`+argument, "-cli"),
	newPattern(`\b(?:sshpass|mongo(?:sh|dump|restore)?|(?:docker|podman|registry) login)`+sameCommand+`-p +`+argument,
		"sshpass", "mongo", " login"),
	newPattern(`\bcurl`+sameCommand+`(?:-u|--user)[ =]?["']?[^\s:"']*:([^\s"']+)`, "curl"),
}

// contextPatterns has the other places, besides assignments and URLs, that hold a credential.
var contextPatterns = append([]pattern{
	newPattern(`(?i:authorization)\\*["']?[:=] *\\*["']?(?i:bearer|basic|token) +([\w+/=.~-]+)`,
		"uthorization", "UTHORIZATION"),
	newPattern(`\bBearer +([\w+/=.~-]{20,})`, "Bearer "),
	// Go's MySQL driver
	newPattern(`[\w.-]+:([^\s"'/][^\s"']*)@(?:tcp|unix)\(`, "@tcp(", "@unix("),
	newPattern(`jdbc:oracle:\w+:\w+/([^\s@]+)@`, "jdbc:oracle:"),
	// SQL
	newPattern(`(?:PASSWORD|IDENTIFIED BY|identified by|with password) +'([^'\n]+)'`,
		"PASSWORD '", "IDENTIFIED BY", "identified by", "with password '"),
	newPattern(`(?m)^[ \t+-]*(?:requirepass|masterauth|auth_pass|bindpw|rootpw)[ \t]+`+argument,
		"requirepass", "masterauth", "auth_pass", "bindpw", "rootpw"),
	// .netrc and its like
	newPattern(`(?m)(?:^[ \t+-]*|\blogin \S+ +)password[ \t]+([^\s=:]\S*[\d_!@#%]\S*)[ \t]*$`, "password "),
	// XML
	newPattern(`(?i)<[\w.:-]*(?:password|secret|token|api_?key)>([^<\n]+)</`, "assword>", "ecret>", "oken>", "ey>"),
	// hashes, as in htpasswd
	newPattern(`\$(?:2[aby]\$\d\d|apr1|[56])\$([\w./$]{20,})`, "$2", "$apr1$", "$5$", "$6$"),
}, commandPatterns...)

// literal matches kubectl's --from-literal. A ConfigMap's values are no secret, so it is used only within createSecret.
var literal = regexp.MustCompile(`--from-literal[= ](?:'[^=\s]+=([^'\n]*)'|"[^=\s]+=([^"\n]*)"|` +
	`[^=\s]+=` + argument + `)`)

// createSecret matches a kubectl command to its end.
var createSecret = regexp.MustCompile(`\bsecret generic(?:\\\n|'[^'\n]*'|"[^"\n]*"|[^\n;|&])*`)

// findPatterns returns the credentials that some patterns find in a text.
func findPatterns(text string, patterns []pattern) []span {
	var spans []span
	for _, p := range patterns {
		if containsAny(text, p.keywords) {
			spans = append(spans, matches(p.regexp, text, 0)...)
		}
	}
	return spans
}

func containsAny(text string, keywords []string) bool {
	return slices.ContainsFunc(keywords, func(keyword string) bool { return strings.Contains(text, keyword) })
}

// findLiterals returns the values that kubectl create secret is given.
func findLiterals(text string) []span {
	if !strings.Contains(text, "--from-literal") {
		return nil
	}
	var spans []span
	for _, command := range createSecret.FindAllStringIndex(text, -1) {
		spans = append(spans, matches(literal, text[command[0]:command[1]], command[0])...)
	}
	return spans
}

// matches returns the credentials that an expression finds in a text, which starts at an offset.
func matches(expression *regexp.Regexp, text string, offset int) []span {
	var spans []span
	for _, m := range expression.FindAllStringSubmatchIndex(text, -1) {
		group := 0
		for i := len(m) - 2; i > 0; i -= 2 {
			if m[i] >= 0 {
				group = i
			}
		}
		spans = append(spans, span{offset + m[group], offset + m[group+1]})
	}
	return spans
}
