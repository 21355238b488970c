package genai

import (
	"slices"
	"strings"
)

// flatLayout names the attributes of a history that is spread over one
// attribute per value, as in PREFIX.2.role.
type flatLayout struct {
	// prefix comes before a message's index, and the next four after it.
	prefix, role, text, resultID, calls string
	// blockText ends the name of a text inside a message of several blocks.
	blockText string
	// These follow the index of a call.
	callID, callName, callArguments string
	// first, second and reply come before the same names in the first two messages and the model's reply.
	first, second, reply string
	// image ends the name of an image's address or data.
	image string
}

// cutIndex splits "12.rest".
func cutIndex(name string) (index int, rest string, ok bool) {
	const mostDigits = 6
	i := 0
	for ; i < len(name) && i < mostDigits && isDigit(name[i]); i++ {
		index = index*10 + int(name[i]-'0')
	}
	if i == 0 || i == len(name) || name[i] != '.' {
		return 0, "", false
	}
	return index, name[i+1:], true
}

func (l *flatLayout) cut(name string) (index int, rest string, ok bool) {
	name, ok = strings.CutPrefix(name, l.prefix)
	if !ok {
		return 0, "", false
	}
	return cutIndex(name)
}

// takeFlat adds the parts of the last reply and of the messages after it, last first.
func (r *reading) takeFlat(l *flatLayout) (replied bool) {
	// Past its limit on attributes an SDK may drop the newest messages, and an
	// old result would then look new on every call.
	if r.span.DroppedAttributesCount() > 0 {
		return false
	}
	last, reply := -1, -1
	for name, value := range r.span.Attributes().All() {
		if index, rest, ok := l.cut(name); ok && rest == l.role {
			last = max(last, index)
			if roleOf(value.Str()) == assistantRole {
				reply = max(reply, index)
			}
		}
	}
	// The calls get the places after the messages, in the same order.
	news := min(last-reply, maxParts/2)
	r.flatMessages = last + 1
	r.parts = append(r.parts, make([]part, news)...)
	for name, value := range r.span.Attributes().All() {
		index, rest, ok := l.cut(name)
		switch {
		case !ok:
		case index == reply:
			r.addFlatCall(l, news, rest, value.Str())
		case index <= last && last-index < news:
			r.fill(l, &r.parts[last-index], rest, value.Str())
		}
	}
	slices.Reverse(r.parts[news:])
	r.dropWarnings(0)
	return reply >= 0
}

// fill adds an attribute to the one part that stands for a whole message.
func (s *scratch) fill(l *flatLayout, p *part, name, value string) {
	switch {
	case name == l.role:
		p.role, p.kind, p.opens = roleOf(value), textPart, true
		if p.role == toolRole {
			p.kind = resultPart
		}
	case name == l.text || l.blockText != "" && (strings.HasSuffix(name, l.blockText) || strings.HasSuffix(name, l.image)):
		switch {
		case isPlaceholder(p.body) || p.body == value:
		case p.body == "" || isPlaceholder(value):
			p.body = value
		case len(s.arena) < maxStructuredBytes:
			p.body = s.join(p.body, "\n", value)
		}
		p.recorded = true
	case name == l.resultID:
		p.id = value
	}
}

// takeFlatMessage adds the text of the message whose attributes start with prefix, and then its calls.
func (r *reading) takeFlatMessage(l *flatLayout, prefix string) role {
	first := len(r.parts)
	r.parts = append(r.parts, part{})
	for name, value := range r.span.Attributes().All() {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			r.fill(l, &r.parts[first], rest, value.Str())
			r.addFlatCall(l, first+1, rest, value.Str())
		}
	}
	role := r.parts[first].role
	r.dropWarnings(first)
	return role
}

func (r *reading) addFlatCall(l *flatLayout, first int, name, value string) {
	name, isCall := strings.CutPrefix(name, l.calls)
	index, name, ok := cutIndex(name)
	if !isCall || !ok || first+index >= r.firstPart+maxParts {
		return
	}
	for len(r.parts) <= first+index {
		r.parts = append(r.parts, part{kind: callPart, role: assistantRole})
	}
	switch call := &r.parts[first+index]; name {
	case l.callID:
		call.id = value
	case l.callName:
		call.name = value
	case l.callArguments:
		call.body, call.recorded = value, true
	}
}
