package runguardproxyreceiver

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

// resendWithin is how long a body is kept once it has been sent, in case its connection turns out to have been closing, or our edit is turned down.
// To keep it until the reply would fill the buffers with calls that only wait.
const resendWithin = time.Second

// requestBody is what has been taken in of a request's body, and is still to be passed on. A nil one is a body that was left alone.
type requestBody struct {
	buffers *buffers
	// rest is what there was no room for, and nil if the body is whole.
	rest   io.Reader
	edited bool
	// encoding is the Content-Encoding that it came with.
	encoding string

	mutex        sync.Mutex
	raw, decoded buffer
	pieces       []string
	expiry       *time.Timer
}

// read returns the body's text, or nothing if that cannot be had.
func (b *requestBody) read(r *http.Request) (string, gap) {
	b.raw.of, b.decoded.of = b.buffers, b.buffers
	why, err := b.raw.readAll(r.Body, r.ContentLength)
	b.pieces = []string{b.raw.text()}
	switch {
	case why != "":
		b.rest = r.Body
		return "", why
	case err != nil:
		// The provider must not get half a body as if it were whole.
		b.rest = failedReader{err}
		return "", ""
	}
	b.encoding = encodingOf(r.Header)
	return decode(b.raw.text(), b.encoding, &b.decoded)
}

type failedReader struct{ err error }

func (f failedReader) Read([]byte) (int, error) { return 0, f.err }

func (b *requestBody) replace(pieces []string) { b.pieces, b.edited = pieces, true }

func (b *requestBody) attach(out *http.Request) {
	if b == nil {
		return
	}
	if b.rest != nil {
		// It has not been freed yet.
		taken, _ := b.open()
		out.Body = io.NopCloser(io.MultiReader(taken, b.rest))
		return
	}
	out.ContentLength, out.TransferEncoding, out.Body = 0, nil, nil
	for _, piece := range b.pieces {
		out.ContentLength += int64(len(piece))
	}
	if out.ContentLength > 0 {
		out.Body, _ = b.open()
		out.GetBody = b.open
	}
	if b.edited {
		out.Header.Del("Content-Encoding")
	}
}

// unedited returns the request with its body as it came, or nil if that is what it has, or is no longer kept.
func (b *requestBody) unedited(out *http.Request) *http.Request {
	if b == nil || !b.edited {
		return nil
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.pieces == nil {
		return nil
	}
	original := out.Clone(out.Context())
	// As in open, the reader lets go of the body once it is sent.
	original.Body, original.GetBody = io.NopCloser(io.MultiReader(strings.NewReader(b.raw.text()))), nil
	original.ContentLength = int64(len(b.raw.data))
	if b.encoding != "" {
		original.Header.Set("Content-Encoding", b.encoding)
	}
	return original
}

func (b *requestBody) open() (io.ReadCloser, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.pieces == nil {
		return nil, errors.New("the connection closed after the request had been sent")
	}
	// A MultiReader lets go of each piece that it has read.
	readers := make([]io.Reader, 0, len(b.pieces)+1)
	for _, piece := range b.pieces {
		readers = append(readers, strings.NewReader(piece))
	}
	// Its WriteTo is hidden, which would allocate a buffer for each call.
	return io.NopCloser(struct{ io.Reader }{io.MultiReader(append(readers, atEnd(b.freeSoon))...)}), nil
}

// atEnd is a reader without bytes that says when it is reached.
type atEnd func()

func (reached atEnd) Read([]byte) (int, error) {
	reached()
	return 0, io.EOF
}

func (b *requestBody) freeSoon() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.expiry == nil && b.pieces != nil {
		b.expiry = time.AfterFunc(resendWithin, b.free)
	}
}

func (b *requestBody) free() {
	if b == nil {
		return
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.expiry != nil {
		b.expiry.Stop()
	}
	b.raw.free()
	b.decoded.free()
	b.pieces = nil
}
