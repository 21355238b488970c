package provider

import (
	"encoding/binary"
	"strings"
)

// Framing returns the size of the first event in a stream, or zero if it has not all come, and its JSON.
// The first seen bytes are known to hold no event's end.
type Framing func(stream string, seen int) (size int, data string)

// FramingOf returns nil for a media type that is not a stream's.
func FramingOf(contentType string) Framing {
	switch {
	case strings.HasPrefix(contentType, "text/event-stream"):
		return serverSentEvent
	case strings.HasPrefix(contentType, "application/vnd.amazon.eventstream"):
		return amazonEvent
	}
	return nil
}

// FramingByStart returns nil unless a body's first byte is that of a field or a comment in server-sent events.
func FramingByStart(first byte) Framing {
	if first == ':' || 'a' <= first && first <= 'z' {
		return serverSentEvent
	}
	return nil
}

// ReadEvent takes one event of a stream. It reports whether that holds the usage and nothing else.
func (a *API) ReadEvent(r *Reply, data string) (onlyUsage bool) {
	r.onlyUsage = false
	if data == "[DONE]" {
		r.Ended = true
	} else {
		a.reply(r, data)
	}
	return r.onlyUsage
}

func serverSentEvent(stream string, seen int) (size int, data string) {
	for at := max(0, seen-len("\n\r")); size == 0; {
		line := strings.IndexByte(stream[at:], '\n')
		if line < 0 {
			return 0, ""
		}
		at += line + 1
		if strings.HasPrefix(stream[at:], "\n") {
			size = at + 1
		} else if strings.HasPrefix(stream[at:], "\r\n") {
			size = at + 2
		}
	}
	var lines []string
	for line := range strings.Lines(stream[:size]) {
		if value, ok := strings.CutPrefix(line, "data:"); ok {
			lines = append(lines, strings.TrimSpace(value))
		}
	}
	return size, strings.Join(lines, "\n")
}

// amazonEvent reads a frame: its length, its headers' length, a checksum, the headers, the JSON and a checksum.
func amazonEvent(stream string, _ int) (size int, data string) {
	const prelude, checksum = 12, 4
	if len(stream) < prelude {
		return 0, ""
	}
	total := int64(binary.BigEndian.Uint32([]byte(stream[:4])))
	start := prelude + int64(binary.BigEndian.Uint32([]byte(stream[4:8])))
	switch {
	case start > total-checksum:
		return len(stream), ""
	case total > int64(len(stream)):
		return 0, ""
	}
	return int(total), stream[start : total-checksum]
}
