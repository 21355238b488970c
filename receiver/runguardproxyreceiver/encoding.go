package runguardproxyreceiver

import (
	"cmp"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

var decoders = map[string]func(io.Reader) (io.Reader, error){
	"gzip":    func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
	"deflate": func(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) },
	"zstd": func(r io.Reader) (io.Reader, error) {
		// That is the largest window that HTTP allows. Alone, the decoder starts no goroutine and needs no closing.
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(8<<20))
	},
}

func encodingOf(header http.Header) string {
	return strings.TrimPrefix(strings.ToLower(header.Get("Content-Encoding")), "identity")
}

// readableEncodings narrows what a caller accepts to what the proxy reads. A stream would keep its decoder's memory for minutes.
func readableEncodings(header http.Header, stream bool) string {
	var readable []string
	for item := range strings.SplitSeq(header.Get("Accept-Encoding"), ",") {
		name, _, _ := strings.Cut(item, ";")
		if !stream && decoders[strings.TrimSpace(name)] != nil {
			readable = append(readable, strings.TrimSpace(item))
		}
	}
	return cmp.Or(strings.Join(readable, ", "), "identity")
}

// decode returns a body's text, which is in spare if it was compressed. It is empty if that fails.
func decode(body, encoding string, spare *buffer) (string, gap) {
	if encoding == "" {
		return body, ""
	}
	if decoders[encoding] == nil {
		return "", ""
	}
	source, err := decoders[encoding](strings.NewReader(body))
	if err != nil {
		return "", ""
	}
	why, err := spare.readAll(source, -1)
	if why != "" || err != nil {
		return "", why
	}
	return spare.text(), ""
}
