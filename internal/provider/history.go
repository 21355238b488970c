package provider

import (
	"slices"
	"strings"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
)

// MaxCalls is how many of one reply's tool calls are read.
const MaxCalls = 256

// maxParts leaves room for that many calls or results, and for words beside them.
const maxParts = 2 * MaxCalls

// Kind is what a part of a message is.
type Kind uint8

// A FilePart is an image, a document or anything else that is not read.
const (
	TextPart Kind = iota
	FilePart
	CallPart
	ResultPart
)

// Part is one piece of a message. It points into the request, and its strings are JSON as written there.
type Part struct {
	Kind     Kind
	Failed   bool
	id, name string
	body     string
	// isFile is set for a result that is one file, such as a screenshot.
	isFile bool
}

// ID is that of a call, or of the call that a result answers. Some providers give none.
func (p *Part) ID() string { return rawjson.Text(p.id) }

// Name is the tool's.
func (p *Part) Name() string { return rawjson.Text(p.name) }

// Text returns the words, the arguments or the result. Of a file it returns a digest.
func (p *Part) Text() string {
	if p.Kind == FilePart || p.isFile {
		return Digest(0).with(p.body).String()
	}
	if p.Kind != ResultPart || !isArray(p.body) {
		return rawjson.Text(p.body)
	}
	var texts []string
	for block := range rawjson.Elements(p.body) {
		part := contentPart(block)
		texts = append(texts, part.Text())
	}
	return strings.Join(texts, "\n")
}

// size leaves out files, which a provider bills at a small share of their base64.
func (p *Part) size() (bytes int) {
	switch {
	case p.Kind == FilePart || p.isFile:
	case p.Kind == ResultPart && isArray(p.body):
		for block := range rawjson.Elements(p.body) {
			part := contentPart(block)
			bytes += part.size()
		}
	default:
		bytes = rawjson.Size(p.body)
	}
	return bytes
}

// contentPart reads a block that is neither a call nor a result.
func contentPart(block string) Part {
	for name, value := range rawjson.Members(block) {
		switch name {
		case "text", "json", "refusal":
			return Part{Kind: TextPart, body: value}
		case "source", "image_url":
			// What else the block holds, such as a mark for the provider's cache, changes from one request to the next.
			return Part{Kind: FilePart, body: value}
		}
	}
	if rawjson.IsString(block) {
		return Part{Kind: TextPart, body: block}
	}
	return Part{Kind: FilePart, body: block}
}

type speaker uint8

const (
	user speaker = iota
	model
	system
)

func speakerOf(role string) speaker {
	switch rawjson.Inner(role) {
	case "assistant", "model":
		return model
	case "system", "developer":
		return system
	}
	return user
}

// History is what matters of a request's messages. A reply that the caller has only begun for the model is left out.
type History struct {
	// Reply is the last reply, and News the newest of what has come since.
	Reply, News []Part
	// Replies counts the replies.
	Replies int
	// Whole digests the conversation, and BeforeReply is what Whole was in the request that Reply answered.
	// They leave out instructions, which often hold the time, and results, which agents prune as they age.
	Whole, BeforeReply Digest
	// Opening digests what came before the first reply, and Instructions the system prompt.
	Opening, Instructions Digest
	// Said digests the user's words and files since the last reply, and Heard those just before it.
	Said, Heard Digest
	// Prompt digests the words that began the run of the last reply, and Prompts counts such runs.
	Prompt  Digest
	Prompts int
	// Earlier is the id of the reply or conversation that has the rest, if the provider keeps it.
	Earlier string
	// Stays is set if that id will stand for the next reply too, as a conversation's does.
	Stays bool
	// Bytes is the size of all the text that the model will read.
	Bytes int

	// begun is a reply that nothing follows yet, and running digests everything so far.
	begun   []Part
	running Digest
}

// reminder opens a text that Claude Code adds to a message, and later changes or takes away.
const reminder = `"<system-reminder>`

func (h *History) add(from speaker, p Part) {
	h.Bytes += p.size()
	switch {
	case from == system:
		h.Instructions = h.Instructions.with(p.body)
	case from == model:
		h.running = h.running.with(p.name).with(p.body)
		if len(h.begun) < maxParts {
			h.begun = append(h.begun, p)
		}
	case p.Kind != TextPart || !strings.HasPrefix(p.body, reminder):
		h.addNews(p)
	}
}

func (h *History) addNews(p Part) {
	if len(h.begun) > 0 {
		h.endReply()
	}
	if p.Kind != ResultPart {
		words := Digest(0).with(p.body)
		h.Said, h.running = h.Said*31+words, h.running*31+words
	}
	h.Whole = h.running
	if h.Replies == 0 {
		h.Opening = h.Whole
	}
	if len(h.News) == 2*maxParts {
		h.News = slices.Delete(h.News, 0, maxParts)
	}
	h.News = append(h.News, p)
}

func (h *History) endReply() {
	// What is said along with results begins no new run.
	if h.Said != 0 && !slices.ContainsFunc(h.Reply, func(p Part) bool { return p.Kind == CallPart }) {
		h.Prompt = h.Said
		h.Prompts++
	}
	h.Reply, h.begun, h.News = h.begun, h.Reply[:0], h.News[:0]
	h.Heard, h.Said, h.BeforeReply = h.Said, 0, h.Whole
	h.Replies++
}

// addContent adds a string, or blocks that are neither calls nor results.
func (h *History) addContent(from speaker, content string) {
	if rawjson.Inner(content) != "" {
		h.add(from, Part{Kind: TextPart, body: content})
	}
	for block := range rawjson.Elements(content) {
		h.add(from, contentPart(block))
	}
}

// addEmptyReply keeps a reply that says nothing from joining what came before it to what comes after.
func (h *History) addEmptyReply(from speaker) {
	if from == model && len(h.begun) == 0 {
		h.add(model, Part{Kind: TextPart})
	}
}

// ReadHistory reads an array of messages.
func (a *API) ReadHistory(h *History, messages string) {
	if rawjson.IsString(messages) {
		h.addContent(user, messages)
	}
	for message := range rawjson.Elements(messages) {
		a.message(h, message)
	}
}
