package formats

import (
	"slices"
	"strconv"
)

// phoenix is a span from Phoenix's /v1/projects/NAME/spans, or from its clients. It names no service and no scope.
var phoenix = format{name: "Phoenix JSON", marks: [][]string{{"context", "start_time", "span_kind"}}, read: readPhoenix}

func readPhoenix(data []byte) (Decoded, error) {
	var from struct {
		pythonSpan
		Kind          string `json:"span_kind"`
		StatusCode    string `json:"status_code"`
		StatusMessage string `json:"status_message"`
	}
	if err := unmarshal(data, &from); err != nil {
		return Decoded{}, err
	}
	flat := map[string]any{}
	for key, value := range from.Attributes {
		flatten(flat, key, value)
	}
	// Phoenix moves this attribute into a field.
	if from.Kind != "" && from.Kind != "UNKNOWN" {
		flat["openinference.span.kind"] = from.Kind
	}
	from.Attributes = flat
	request, span, err := from.toOTLP(nil)
	if err != nil {
		return Decoded{}, err
	}
	span.Status().SetCode(statusCodes[from.StatusCode])
	span.Status().SetMessage(from.StatusMessage)
	return Decoded{Traces: request, Unordered: true}, nil
}

// flatten gives back the dotted names of attributes, which Phoenix stores as a tree and some exports leave so.
func flatten(into map[string]any, name string, value any) {
	isTree := func(item any) bool { _, ok := item.(map[string]any); return ok }
	if list, ok := value.([]any); ok && slices.ContainsFunc(list, isTree) {
		for i, item := range list {
			flatten(into, name+"."+strconv.Itoa(i), item)
		}
	} else if tree, ok := value.(map[string]any); ok {
		for key, item := range tree {
			flatten(into, name+"."+key, item)
		}
	} else {
		into[name] = value
	}
}
