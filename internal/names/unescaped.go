package names

import (
	"net/url"
	"regexp"
	"strings"
)

// cutEscape is the end of an id that Clean has cut, with what is left of an escape.
var cutEscape = regexp.MustCompile(`(?:%[0-9A-F]?)?(~[0-9a-f]{16})$`)

// Unescaped is an id made by Join as its values spelt it. One that was cut keeps its digest.
func Unescaped(id string) string {
	if !strings.Contains(id, "%") {
		return id
	}
	whole := id
	if strings.Contains(id, "~") {
		whole = cutEscape.ReplaceAllString(id, "$1")
	}
	text, err := url.PathUnescape(whole)
	if err != nil {
		return id
	}
	return strings.ToValidUTF8(text, "")
}
