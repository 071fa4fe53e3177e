package hub

import (
	"regexp"
	"strings"
)

// secretPattern matches a Hugging Face token, a bearer credential, and the userinfo or the query of a URL.
// Its groups capture the surrounding text that is not secret.
var secretPattern = regexp.MustCompile(
	`\bhf_[A-Za-z0-9]{20,}|(?i:bearer) \S+|(://)[^/\s]+(@)|(https?://[^\s?]+\?)[^\s"]+`)

// RedactSecrets replaces the user's token, any text in a token's format, and the passwords and signatures in URLs.
func (c Client) RedactSecrets(text string) string {
	if token := c.loadToken(); token != "" {
		text = strings.ReplaceAll(text, token, "[hidden]")
	}
	return secretPattern.ReplaceAllString(text, "${1}${3}[hidden]${2}")
}
