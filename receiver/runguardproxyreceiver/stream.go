package runguardproxyreceiver

import (
	"errors"
	"io"
	"slices"

	"github.com/otel-runguard/runguard/internal/provider"
)

// eventBytes holds a usual event.
const eventBytes = 1 << 10

// streamedReply reads each event of a stream just before the caller does.
type streamedReply struct {
	io.Closer
	call    *call
	source  io.Reader
	framing provider.Framing
	// err is the source's, and is passed on after all that is held.
	err error

	// held has been read as events up to parsed, and passed on up to sent.
	held         buffer
	parsed, sent int
	// blind is set once the rest only passes.
	blind bool
}

func (s *streamedReply) Read(into []byte) (int, error) {
	for s.sent == s.ready() {
		switch {
		case s.err != nil:
			return 0, s.err
		case s.blind:
			return s.readBlind(into)
		}
		s.readMore()
	}
	n := copy(into, s.held.data[s.sent:s.ready()])
	s.sent += n
	return n, nil
}

// ready holds back half an event only if that may be one to hide.
func (s *streamedReply) ready() int {
	if s.call.hidesUsage && !s.blind && s.err == nil {
		return s.parsed
	}
	return len(s.held.data)
}

func (s *streamedReply) readMore() {
	s.dropParsed()
	if why := s.held.makeRoom(eventBytes); why != "" {
		s.call.miss(why)
		s.blind = true
		return
	}
	seen := len(s.held.data)
	s.err = s.held.readOnce(s.source)
	if s.call.firstEvent.IsZero() {
		s.call.firstEvent = s.call.now()
	}
	s.blind = !s.call.safely(func() { s.parse(seen) })
	if s.err != nil {
		s.finish(s.err)
	}
}

// dropParsed also gives up the room that one large event took.
func (s *streamedReply) dropParsed() {
	if s.parsed == len(s.held.data) && cap(s.held.data) > 2*eventBytes {
		s.held.free()
	} else {
		s.held.data = slices.Delete(s.held.data, 0, s.parsed)
	}
	s.sent, s.parsed = s.sent-s.parsed, 0
}

func (s *streamedReply) parse(seen int) {
	c := s.call
	for ; ; seen = 0 {
		rest := s.held.text()[s.parsed:]
		size, data := s.framing(rest, seen)
		if size == 0 && errors.Is(s.err, io.EOF) {
			// The last event may lack its blank line.
			_, data = s.framing(rest+"\n\n", 0)
			size = len(rest)
		}
		if size == 0 {
			return
		}
		if c.end.IsZero() && c.route.API.ReadEvent(&c.reply, data) && c.hidesUsage {
			s.held.data = slices.Delete(s.held.data, s.parsed, s.parsed+size)
		} else {
			s.parsed += size
		}
		// The caller may act on the last event, or hang up, before the stream closes.
		if c.end.IsZero() && c.reply.Ended {
			c.finish("")
		}
	}
}

func (s *streamedReply) readBlind(into []byte) (int, error) {
	s.held.free()
	s.sent, s.parsed = 0, 0
	n, err := s.source.Read(into)
	if err != nil {
		s.finish(err)
	}
	return n, err
}

func (s *streamedReply) finish(err error) {
	if errors.Is(err, io.EOF) {
		s.call.finish("")
	} else {
		s.call.finish(failureOf(err))
	}
}

func (s *streamedReply) Close() error {
	s.held.free()
	return s.Closer.Close()
}
