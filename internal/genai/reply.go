package genai

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
)

const (
	// newestInputs is how many of the newest messages are digested one by one.
	newestInputs = 4
	// maxInputs adds the instructions and the first two messages.
	maxInputs = newestInputs + 3
	// maxOpeningBytes bounds what is read at the start of a history.
	maxOpeningBytes = 64 << 10
)

// readHeard digests the new input that is not a tool's result.
func (r *reading) readHeard(news []part) {
	var masked, digitless uint64
	for i := range news {
		p := &news[i]
		if p.kind != textPart && p.kind != otherPart {
			continue
		}
		if r.isWithheld(p) {
			r.Reply.Withheld = true
			continue
		}
		fingerprint := Fingerprint{Masked: markOf(xxh3.HashString(p.body))}
		fingerprint.Digitless = fingerprint.Masked
		if p.kind == textPart {
			fingerprint = fingerprintOf(p.body)
		}
		masked, digitless = chain(masked, uint64(fingerprint.Masked)), chain(digitless, uint64(fingerprint.Digitless))
		if r.AskedForTools && r.Prompt != 0 && p.role == userRole && r.Reply.Task[0] == 0 {
			r.Reply.Task.add(r.opening(p))
		}
	}
	if masked != 0 {
		r.Reply.Heard = Fingerprint{Masked: markOf(masked), Digitless: markOf(digitless)}
	}
}

func (r *reading) isWithheld(p *part) bool {
	if p.escaped {
		// A length limit would have broken the JSON around it.
		return isPlaceholder(p.body) || saysTruncated(p.body)
	}
	return !p.recorded || !r.isWhole(p.body)
}

// opening returns as much of a part's text as a sketch reads.
func (s *scratch) opening(p *part) string {
	short := *p
	short.body = p.body[:min(len(p.body), maxSketchedBytes)]
	return s.contentOf(&short).text
}

// readReply reads what the model said to the news. replied says whether its input holds an earlier reply.
func (r *reading) readReply(news []part, replied bool) {
	if r.Failed {
		r.Reply.Cancelled = r.wasCancelled()
		return
	}
	r.firstPart = len(r.parts)
	if !r.takeOutput() {
		return
	}
	output := r.parts[r.firstPart:]
	cut := r.wasCutOff()
	if r.AskedForTools && !cut {
		r.readAsked(output, !replied && r.scope.traits&toolSpans == 0)
		if call := onlyCall(output); call != nil {
			r.Reply.Target = targetOf(call, news)
		}
		return
	}
	said, whole := r.digestMessage(output)
	size := 0
	for i := range output {
		if output[i].kind != thoughtPart {
			r.Reply.SaidSum += r.Reply.Words.addSpread(r.contentOf(&output[i]).text)
			size += len(output[i].body)
		}
	}
	if !whole || !r.readInputs(size) {
		r.Reply.Inputs, r.Reply.InputSum = Inputs{}, 0
		return
	}
	if size > maxSketchedBytes && r.Reply.InputSum != 0 {
		r.Reply.SaidSum = r.sumOfMessage(output)
	}
	r.Reply.Said = said
	if cut {
		r.Reply.CutAt = markOf(chain(uint64(r.historySize()), uint64(r.Reply.Heard.Masked)))
	}
}

// onlyCall returns nil unless a reply asks for just one call.
func onlyCall(output []part) (call *part) {
	for i := range output {
		if output[i].kind != callPart {
			continue
		}
		if call != nil {
			return nil
		}
		call = &output[i]
	}
	return call
}

func (r *reading) sumOfMessage(parts []part) (sum uint32) {
	for i := range parts {
		if parts[i].kind != thoughtPart {
			sum += sumOfWords(r.contentOf(&parts[i]).text)
		}
	}
	return sum
}

// mayWrapReply reports whether a message could be an earlier reply in a few more words. In a loop,
// that is about as long as this one, which spares most prompts a reading word by word.
func mayWrapReply(message []part, replySize int) bool {
	const fewWords = 200
	size := 0
	for i := range message {
		if message[i].kind != textPart {
			return false
		}
		size += len(message[i].body)
	}
	return size <= 2*replySize+fewWords && replySize <= 2*size+fewWords
}

// takeOutput adds the parts of the model's reply, and reports whether that was recorded.
func (r *reading) takeOutput() bool {
	if r.replyText.recorded {
		r.addPart(&part{kind: textPart, role: assistantRole, recorded: true, body: r.replyText.text})
		return true
	}
	if output, ok := r.text(outputMessages); ok {
		t := rawjson.Tail(output)
		return t.Take(']') && (t.Last() == '[' || r.takeMessage(&t) != noRole)
	}
	if r.flatHistory == nil || r.takeFlatMessage(r.flatHistory, r.flatHistory.reply) == noRole {
		return false
	}
	// An empty text has no attribute, and neither has one that the SDK dropped.
	text := &r.parts[r.firstPart]
	text.recorded = text.recorded || r.span.DroppedAttributesCount() == 0
	return true
}

func (r *reading) wasCutOff() bool {
	isLimit := func(reason string) bool {
		return strings.Contains(reason, "length") || strings.Contains(reason, "max_") || strings.Contains(reason, "MAX_")
	}
	if r.has(finishReasons) {
		return r.finishedBy(isLimit)
	}
	output := r.str(outputMessages)
	// A search that starts with a quote is slow in JSON.
	return strings.Contains(output, `gth"`) && (strings.Contains(output, `"length"}`) || strings.Contains(output, `"finish_reason":"length"`))
}

// readAsked sketches the arguments of a reply's calls. It lists the calls too
// if the next input may give their results without them.
func (r *reading) readAsked(output []part, list bool) {
	for i := range output {
		p := &output[i]
		if p.kind != callPart {
			continue
		}
		if i < newestInputs {
			// The arguments are JSON, whose strings have escapes of their own.
			r.Reply.Words.add(r.unescape(r.opening(p)))
		}
		if list && p.id != "" && p.name != "" {
			asked := r.reduce(r.name(p.name), r.contentOf(p), content{}, false)
			asked.ID = idOf(p.id)
			r.Asked = append(r.Asked, asked)
		}
	}
}

// digestMessage digests a message so that it is the same as a reply and as input. whole is false if some of it is withheld.
func (r *reading) digestMessage(parts []part) (mark Mark, whole bool) {
	var hash uint64
	for i := range parts {
		p := &parts[i]
		if p.kind == resultPart && p.recorded {
			// It may be all that shows of a call, as when a reply is code that the agent runs.
			hash = chain(hash, uint64(fingerprintOf(p.body).Masked))
		}
		if p.kind == thoughtPart || p.kind == resultPart {
			continue
		}
		if r.isWithheld(p) {
			return 0, false
		}
		if text := strings.TrimSpace(r.contentOf(p).text); text != "" {
			hash = chain(hash, xxh3.HashString(text))
		}
	}
	return markOf(hash), true
}

// readInputs digests the messages that can make a reply new: the latest, and
// those at the start, where a document goes when the question stays the same.
// It reports whether they were all recorded.
func (r *reading) readInputs(replySize int) bool {
	inputs, whole := r.Reply.Inputs[:0], true
	sum, wraps := uint32(0), false
	add := func(message []part, mayWrap bool) {
		mark, ok := r.digestMessage(message)
		whole = whole && ok
		if mark == markOf(0) || slices.Contains(inputs, mark) {
			return
		}
		inputs = append(inputs, mark)
		if mayWrap {
			wraps = true
			sum += r.sumOfMessage(message)
		} else {
			sum += uint32(mark)
		}
	}
	newest := r.takeNewest()
	if len(newest) == 0 {
		return false
	}
	for from, i := 0, 0; i < len(newest) && len(inputs) < newestInputs; i++ {
		if newest[i].opens {
			message := newest[from : i+1]
			add(message, mayWrapReply(message, replySize))
			from = i + 1
		}
	}
	for n, message := range r.openingMessages() {
		r.firstPart = len(r.parts)
		if role := r.takeOpening(n, message); role == systemRole || role == userRole {
			add(r.parts[r.firstPart:], false)
		}
	}
	r.firstPart = len(r.parts)
	r.takeInstructions()
	add(r.parts[r.firstPart:], false)
	if wraps {
		r.Reply.InputSum = sum
	}
	return whole
}

// takeNewest returns the parts of the newest messages, last first, back to the
// last reply. A reply that ends the input is a prefill, and what it follows is new.
func (r *reading) takeNewest() []part {
	if !r.has(inputMessages) {
		// Flat messages have been read back to the last reply already.
		news := 0
		for news < r.firstPart && r.parts[news].role != assistantRole {
			news++
		}
		return r.parts[:news]
	}
	r.firstPart = len(r.parts)
	messages := 0
	r.takeHistory(func(role role, parts []part) bool {
		messages++
		if role == assistantRole && messages > 1 {
			r.dropParts(len(r.parts) - len(parts))
			return true
		}
		return role == noRole || messages == newestInputs || len(parts) > 0 && parts[0].kind == resultPart
	})
	return r.parts[r.firstPart:]
}

// openingMessages returns the history's first two, unless it is flat.
func (r *reading) openingMessages() (messages [2]string) {
	if value, ok := r.value(inputMessages); ok && value.Type() == pcommon.ValueTypeSlice {
		for n := range min(len(messages), value.Slice().Len()) {
			messages[n], _ = r.textOf(value.Slice().At(n))
		}
		return messages
	}
	history := r.str(inputMessages)
	history = history[:min(len(history), maxOpeningBytes)]
	// A dialect may have left the start of its wrapper on.
	for _, wrapper := range [...]string{`{"messages":[`, `{"messages": [`} {
		history = strings.TrimPrefix(history, wrapper)
	}
	n := 0
	for element := range rawjson.Elements(history) {
		messages[n] = element
		n++
		if n == len(messages) {
			break
		}
	}
	return messages
}

// takeOpening adds the parts of the history's first or second message.
func (r *reading) takeOpening(n int, message string) role {
	switch t := rawjson.Tail(message); {
	case r.has(inputMessages):
		return r.takeMessage(&t)
	case n == 0:
		return r.takeFlatMessage(r.flatHistory, r.flatHistory.first)
	}
	return r.takeFlatMessage(r.flatHistory, r.flatHistory.second)
}

func (r *reading) takeInstructions() {
	text, _ := r.text(instructions)
	if t := rawjson.Tail(text); !strings.HasPrefix(text, "[{") || t.Last() != ']' || !r.takeParts(&t) {
		r.addPart(&part{kind: textPart, recorded: true, body: text})
	}
	r.dropWarnings(r.firstPart)
}

// historySize grows with the history.
func (r *reading) historySize() int {
	if value, ok := r.value(inputMessages); ok && value.Type() == pcommon.ValueTypeSlice {
		return value.Slice().Len()
	}
	return cmp.Or(len(r.str(inputMessages)), r.flatMessages)
}
