package provider

import (
	"strconv"
	"strings"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
	"github.com/otel-runguard/runguard/internal/names"
)

// members returns the text of up to six members of an object, in one pass. A null is left empty.
func members(object string, wanted ...string) (values [6]string) {
	for name, value := range rawjson.Members(object) {
		for i := range wanted {
			if name == wanted[i] && value != "null" {
				values[i] = value
			}
		}
	}
	return values
}

// keep gives place its own copy of an id or a name, unless there is none.
func keep(place *string, value string) {
	if rawjson.Inner(value) != "" && rawjson.Inner(value) != *place {
		*place = strings.Clone(names.Clean(rawjson.Text(value), names.MaxID))
	}
}

func quote(text string) string { return string(rawjson.AppendQuoted(nil, text)) }

func integer(value string) int {
	n, _ := strconv.Atoi(value)
	return n
}

func isArray(value string) bool { return strings.HasPrefix(value, "[") }

func firstElement(array string) string {
	for element := range rawjson.Elements(array) {
		return element
	}
	return ""
}
