package input

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/otel-runguard/runguard/internal/replay/input/formats"
)

const (
	// maxRequest is far more than a collector accepts. It keeps a wrong length or a decompression bomb from taking all memory.
	maxRequest = 128 << 20
	bufferSize = 64 << 10
	// maxLayers is how many times over a file may be compressed.
	maxLayers  = 3
	lengthSize = 4
	// The protobuf tags of fields 1 and 2 of a message, with which every request starts.
	firstField, secondField = 0x0a, 0x12
)

var (
	bzip2Magic = []byte("BZh")
	gzipMagic  = []byte{0x1f, 0x8b}
	zstdMagic  = []byte{0x28, 0xb5, 0x2f, 0xfd}

	errTooLarge = fmt.Errorf("one request is larger than %d MiB; split it into one request a line", maxRequest>>20)
	errCutShort = errors.New("it is cut short")
)

// piece is the bytes of one request, which last until the next piece, or why they could not be had.
type piece struct {
	data []byte
	// line is where a piece of text starts, and message the number of a binary one.
	line, message int
	err           error
}

func (p *piece) place() string {
	switch {
	case p.line > 0:
		return fmt.Sprintf("line %d", p.line)
	case p.message > 0:
		return fmt.Sprintf("message %d", p.message)
	default:
		return ""
	}
}

// pieces goes by a file's first bytes, since the file exporter puts no meaning in its name.
func pieces(from io.Reader, layers int) iter.Seq[piece] {
	r := bufio.NewReaderSize(&firstError{Reader: from}, bufferSize)
	head, _ := r.Peek(1024) // An error comes again with the next read.
	switch {
	case layers > 0 && bytes.HasPrefix(head, gzipMagic):
		return decompressed(layers, func() (io.ReadCloser, error) { return gzip.NewReader(r) })
	case layers > 0 && bytes.HasPrefix(head, bzip2Magic):
		return decompressed(layers, func() (io.ReadCloser, error) { return io.NopCloser(bzip2.NewReader(r)), nil })
	case layers > 0 && isZstd(head):
		return decompressed(layers, func() (io.ReadCloser, error) {
			decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxRequest))
			return decoder.IOReadCloser(), err
		})
	case hasLengthPrefix(head):
		return prefixedPieces(r)
	case len(head) > 0 && head[0] == firstField && bytes.IndexByte(head, secondField) > 0:
		return wholePiece(r)
	}
	if err := formats.Refuse(head); err != nil {
		return func(yield func(piece) bool) { yield(piece{err: err}) }
	}
	return jsonPieces(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
}

// firstError keeps returning a reader's first error, which a Peek would otherwise use up.
type firstError struct {
	io.Reader
	err error
}

func (r *firstError) Read(into []byte) (n int, _ error) {
	if r.err == nil {
		n, r.err = r.Reader.Read(into)
	}
	return n, r.err
}

func isZstd(head []byte) bool {
	var header zstd.Header
	return bytes.HasPrefix(head, zstdMagic) || header.Decode(head) == nil
}

func decompressed(layers int, open func() (io.ReadCloser, error)) iter.Seq[piece] {
	return func(yield func(piece) bool) {
		plain, err := open()
		if err != nil {
			yield(piece{err: readFailure(err)})
			return
		}
		defer plain.Close()
		pieces(plain, layers-1)(yield)
	}
}

func readFailure(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the file is cut short")
	}
	return fmt.Errorf("the rest of the file cannot be read: %w", err)
}

func hasLengthPrefix(head []byte) bool {
	for len(head) >= lengthSize && binary.BigEndian.Uint32(head) == 0 {
		head = head[lengthSize:] // An empty request.
	}
	if len(head) <= lengthSize || binary.BigEndian.Uint32(head) > maxRequest {
		return false
	}
	body := head[lengthSize:]
	return body[0] == firstField || body[0] == '{' || bytes.HasPrefix(body, zstdMagic)
}

// prefixedPieces reads the file exporter's binary format: a big-endian length before each message.
func prefixedPieces(r io.Reader) iter.Seq[piece] {
	return func(yield func(piece) bool) {
		var body bytes.Buffer
		for message := 1; ; message++ {
			var length uint32
			err := binary.Read(r, binary.BigEndian, &length)
			if errors.Is(err, io.EOF) {
				return
			}
			body.Reset()
			if err == nil && length > maxRequest {
				err = fmt.Errorf("a message's length is given as %d bytes", length)
			} else if err == nil {
				if _, err = io.CopyN(&body, r, int64(length)); errors.Is(err, io.EOF) {
					err = io.ErrUnexpectedEOF
				}
			}
			if err != nil {
				yield(piece{message: message, err: readFailure(err)})
				return
			}
			if !yield(piece{data: body.Bytes(), message: message}) {
				return
			}
		}
	}
}

// wholePiece reads the body of one OTLP/HTTP request in protobuf.
func wholePiece(r io.Reader) iter.Seq[piece] {
	return func(yield func(piece) bool) {
		switch data, err := io.ReadAll(io.LimitReader(r, maxRequest+1)); {
		case err != nil:
			yield(piece{err: readFailure(err)})
		case len(data) > maxRequest:
			yield(piece{err: errTooLarge})
		default:
			yield(piece{data: data})
		}
	}
}
