package api

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
)

// Two bytes of an export can become a whole span, so what a post holds is counted before it is decoded.
const (
	maxPostedSpans = 50_000
	// maxPostedItems bounds all that comes in lists: resources, spans, attributes, events, links and values.
	maxPostedItems = 1_000_000
	// maxPostedDepth keeps the stack small. It is far past any real value's.
	maxPostedDepth = 512
	// itemBytes is roughly what an item takes once decoded.
	itemBytes = 64
)

var errTooMany = fmt.Errorf("a post may hold at most %d spans, and %d attributes and other items", maxPostedSpans, maxPostedItems)

type census struct{ spans, items int }

func (c *census) check(depth int) error {
	if c.spans > maxPostedSpans || c.items > maxPostedItems {
		return errTooMany
	}
	if depth > maxPostedDepth {
		return errors.New("it is nested too deep")
	}
	return nil
}

func (c *census) addItem(isSpan bool) {
	c.items++
	if isSpan {
		c.spans++
	}
}

// otlpMessage is a type in OTLP's trace.proto, common.proto or resource.proto.
type otlpMessage int

const (
	otlpText otlpMessage = iota
	otlpExport
	otlpResourceSpans
	otlpResource
	otlpEntity
	otlpScopeSpans
	otlpScope
	otlpSpan
	otlpEvent
	otlpLink
	otlpAttribute
	otlpValue
	otlpArray
	otlpMap
)

// otlpFields has, by number, each message's fields that are lists or lead to one.
var otlpFields = [...]map[protowire.Number]struct {
	holds  otlpMessage
	isList bool
}{
	otlpExport:        {1: {otlpResourceSpans, true}},
	otlpResourceSpans: {1: {otlpResource, false}, 2: {otlpScopeSpans, true}, 1000: {otlpScopeSpans, true}},
	otlpResource:      {1: {otlpAttribute, true}, 3: {otlpEntity, true}},
	otlpEntity:        {3: {otlpText, true}, 4: {otlpText, true}},
	otlpScopeSpans:    {1: {otlpScope, false}, 2: {otlpSpan, true}},
	otlpScope:         {3: {otlpAttribute, true}},
	otlpSpan:          {9: {otlpAttribute, true}, 11: {otlpEvent, true}, 13: {otlpLink, true}},
	otlpEvent:         {3: {otlpAttribute, true}},
	otlpLink:          {4: {otlpAttribute, true}},
	otlpAttribute:     {2: {otlpValue, false}},
	otlpValue:         {5: {otlpArray, false}, 6: {otlpMap, false}},
	otlpArray:         {1: {otlpValue, true}},
	otlpMap:           {1: {otlpAttribute, true}},
}

func (c *census) countProtobuf(body []byte) error { return c.countMessage(otlpExport, body, 0) }

func (c *census) countMessage(message otlpMessage, body []byte, depth int) error {
	for len(body) > 0 && message != otlpText {
		number, wireType, length := protowire.ConsumeField(body)
		if length < 0 {
			return protowire.ParseError(length)
		}
		if field, known := otlpFields[message][number]; known && wireType == protowire.BytesType {
			if field.isList {
				c.addItem(field.holds == otlpSpan)
			}
			_, _, tagLength := protowire.ConsumeTag(body)
			inner, _ := protowire.ConsumeBytes(body[tagLength:])
			if err := c.check(depth); err != nil {
				return err
			}
			if err := c.countMessage(field.holds, inner, depth+1); err != nil {
				return err
			}
		}
		body = body[length:]
	}
	return nil
}

// countJSON leaves what is wrong with the syntax to the decoder.
func (c *census) countJSON(body []byte) error {
	type level struct{ isList, ofSpans bool }
	text, levels, lastString := string(body), []level{{}}, ""
	for i := 0; i < len(text); i++ {
		switch top := levels[len(levels)-1]; text[i] {
		case '"':
			end := rawjson.Skip(text, i)
			if end < 0 {
				return nil
			}
			lastString, i = text[i:end], end-1
		case '{':
			levels = append(levels, level{})
		case '[':
			levels = append(levels, level{true, lastString == `"spans"`})
			if !strings.HasPrefix(text[rawjson.SkipSpace(text, i+1):], "]") {
				c.addItem(lastString == `"spans"`)
			}
		case ',':
			if top.isList {
				c.addItem(top.ofSpans)
			}
		case '}', ']':
			levels = levels[:max(1, len(levels)-1)]
		}
		if err := c.check(len(levels)); err != nil {
			return err
		}
	}
	return nil
}
