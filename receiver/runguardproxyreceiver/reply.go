package runguardproxyreceiver

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/otel-runguard/runguard/internal/provider"
)

// watch has a response read as it passes.
func (c *call) watch(response *http.Response) {
	framing, encoding := provider.FramingOf(response.Header.Get("Content-Type")), encodingOf(response.Header)
	if framing == nil && c.route.Stream && encoding == "" {
		framing = peekFraming(response)
	}
	if framing == nil || encoding != "" && decoders[encoding] == nil {
		response.Body = &wholeReply{call: c, ReadCloser: response.Body, left: response.ContentLength, encoding: encoding, copy: buffer{of: c.buffers}}
		return
	}
	stream := &streamedReply{call: c, Closer: response.Body, source: response.Body, framing: framing, held: buffer{of: c.buffers}}
	if encoding != "" {
		decoded, err := decoders[encoding](response.Body)
		if err != nil {
			decoded = failedReader{err}
		}
		stream.source = decoded
		response.Header.Del("Content-Encoding")
	}
	response.Header.Del("Content-Length")
	response.Body, response.ContentLength = stream, -1
}

// peekFraming is for servers that label a stream as something else, or not at all, as ChatGPT's does for Codex.
func peekFraming(response *http.Response) provider.Framing {
	var first [1]byte
	n, err := io.ReadFull(response.Body, first[:])
	start := io.Reader(bytes.NewReader(first[:n]))
	if err != nil {
		start = failedReader{err}
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(start, response.Body), response.Body}
	return provider.FramingByStart(first[0])
}

// wholeReply keeps a copy of a reply that is no stream, to read once it has all come.
type wholeReply struct {
	io.ReadCloser
	call     *call
	encoding string
	// left counts down to zero, or from -1 if the size is not known.
	left int64
	copy buffer
	gap  gap
}

func (r *wholeReply) Read(into []byte) (int, error) {
	n, err := r.ReadCloser.Read(into)
	if !r.call.end.IsZero() {
		return n, err
	}
	r.left -= int64(n)
	r.keep(into[:n])
	switch {
	case r.left == 0 || errors.Is(err, io.EOF):
		r.call.safely(r.read)
		r.call.finish("")
	case err != nil:
		r.call.firstEvent = r.call.now()
		r.call.finish(failureOf(err))
	}
	return n, err
}

func (r *wholeReply) keep(piece []byte) {
	if r.gap == "" {
		r.gap = r.copy.makeRoom(len(piece))
	}
	if r.gap != "" {
		r.copy.free()
		return
	}
	r.copy.data = append(r.copy.data, piece...)
}

func (r *wholeReply) read() {
	c, spare := r.call, buffer{of: r.copy.of}
	defer spare.free()
	text, why := decode(r.copy.text(), r.encoding, &spare)
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") {
		c.miss(cmp.Or(r.gap, why, unreadReply))
		return
	}
	c.route.API.ReadReply(&c.reply, text)
}

func (r *wholeReply) Close() error {
	r.copy.free()
	return r.ReadCloser.Close()
}
