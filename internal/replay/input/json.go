package input

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"regexp"
)

const (
	// between is what may stand between objects: an array's punctuation, and the byte-order marks of files that were joined.
	between = " \t\r\n[],\ufeff"
	// maxNesting keeps the decoder, which recurses, within its stack.
	maxNesting = 1000
)

var (
	requestStart = regexp.MustCompile(`^[\s\x{feff}]*\{\s*"(batches|resource(Spans|_spans|Metrics|Logs|Profiles))"`)
	// objectStart tells JSON from a dict that a program printed, whose quotes and braces need not pair up as JSON's do.
	objectStart = regexp.MustCompile(`^\{\s*("|\}|$)`)

	errNotJSON = errors.New("it is not a JSON object")
	errTooDeep = errors.New("it is nested too deeply")
)

// jsonPieces cuts text into top-level objects, however they are laid out. Unlike
// a JSON decoder it goes on after a broken one, at the next line that starts a request.
func jsonPieces(text io.Reader) iter.Seq[piece] {
	return func(yield func(piece) bool) {
		r, s := bufio.NewReaderSize(text, bufferSize), splitter{yield: yield, line: 1}
		for lineStart := true; !s.stopped; {
			chunk, err := r.ReadSlice('\n')
			if lineStart && s.depth > 0 && bytes.IndexByte(chunk, '{') >= 0 && requestStart.Match(chunk) {
				s.emit(errCutShort)
			}
			s.feed(chunk)
			// No string of JSON goes on in the next line, so the lines that follow are objects of their own.
			if err == nil && s.inString && s.object.line == s.line {
				s.emit(errCutShort)
			}
			lineStart = err == nil
			if lineStart {
				s.line, s.skipping, s.inString, s.escaped = s.line+1, false, false, false
			} else if !errors.Is(err, bufio.ErrBufferFull) {
				s.end(err)
				return
			}
		}
	}
}

type splitter struct {
	yield   func(piece) bool
	stopped bool
	line    int
	// skipping is set for the rest of a line that has been found to be broken.
	skipping bool

	// object is the one being read, while depth is above zero.
	object            piece
	depth             int
	inString, escaped bool
}

// feed takes a line, or a part of a long one.
func (s *splitter) feed(chunk []byte) {
	for len(chunk) > 0 && !s.skipping {
		if s.depth == 0 {
			chunk = bytes.TrimLeft(chunk, between)
			if len(chunk) == 0 {
				return
			}
			s.object.line = s.line
			if !objectStart.Match(chunk) {
				s.skipping = true
				s.emit(errNotJSON)
				return
			}
		}
		n := s.scan(chunk)
		if len(s.object.data)+n > maxRequest {
			s.object.err = errTooLarge
		}
		if s.object.err == nil {
			s.object.data = append(s.object.data, chunk[:n]...)
		}
		chunk = chunk[n:]
		if s.depth == 0 {
			s.emit(s.object.err)
		}
	}
}

// scan returns how much of chunk belongs to the object.
func (s *splitter) scan(chunk []byte) int {
	for i, c := range chunk {
		switch {
		case s.escaped:
			s.escaped = false
		case s.inString:
			s.inString, s.escaped = c != '"', c == '\\'
		case c == '"':
			s.inString = true
		case c == '{' || c == '[':
			s.depth++
			if s.depth > maxNesting {
				s.object.err = errTooDeep
			}
		case c == '}' || c == ']':
			s.depth--
			if s.depth == 0 {
				return i + 1
			}
		}
	}
	return len(chunk)
}

func (s *splitter) end(err error) {
	switch {
	case !errors.Is(err, io.EOF):
		s.object.line = s.line
		s.emit(readFailure(err))
	case s.depth > 0:
		s.emit(errCutShort)
	}
}

func (s *splitter) emit(err error) {
	s.object.err = err
	s.stopped = s.stopped || !s.yield(s.object)
	s.object, s.depth = piece{data: s.object.data[:0]}, 0
}
