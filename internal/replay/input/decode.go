package input

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

var (
	errOtherSignal = errors.New("it is not about traces")
	errNotOTLP     = errors.New(`it is JSON without "resourceSpans"`)

	// lastQuotedKey finds the field in the 50 bytes that the decoder quotes from before an error. A key inside a string is escaped, and does not match.
	lastQuotedKey = regexp.MustCompile(`(?s)bigger context \.\.\.\|.{0,46}("\w+")\s*:`)

	messageDecompressor = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxRequest))
	})
)

// decode moves the piece's line to that of a syntax error.
func decode(p *piece) (request ptrace.Traces, err error) {
	if p.err != nil {
		return request, p.err
	}
	// By default the file exporter compresses each message on its own.
	if bytes.HasPrefix(p.data, zstdMagic) {
		decompressor, err := messageDecompressor()
		if err == nil {
			p.data, err = decompressor.DecodeAll(p.data, nil)
		}
		if err != nil {
			return request, fmt.Errorf("it cannot be decompressed: %w", err)
		}
	}
	if bytes.HasPrefix(p.data, []byte("{")) {
		return decodeJSON(p)
	}
	return decodeProtobuf(p.data)
}

func decodeJSON(p *piece) (ptrace.Traces, error) {
	request, err := (&ptrace.JSONUnmarshaler{}).UnmarshalTraces(p.data)
	if err == nil && request.ResourceSpans().Len() > 0 {
		return request, nil
	}
	var fields map[string]json.RawMessage
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(p.data, &fields)); ok {
		if p.line > 0 {
			p.line += bytes.Count(p.data[:max(0, syntax.Offset-1)], []byte("\n"))
		}
		return request, fmt.Errorf("it is not valid JSON: %w", syntax)
	}
	switch {
	case err != nil:
		return request, notOTLPJSON(err)
	case len(fields) == 0 || fields["resourceSpans"] != nil || fields["resource_spans"] != nil:
		return request, nil
	case fields["resourceMetrics"] != nil || fields["resourceLogs"] != nil || fields["resourceProfiles"] != nil:
		return request, errOtherSignal
	default:
		return request, errNotOTLP
	}
}

// notOTLPJSON leaves out the decoder's quotation of the input, which may be a prompt.
func notOTLPJSON(err error) error {
	cause, quotation, _ := strings.Cut(err.Error(), ", error found in #")
	if strings.Contains(cause, "ID.Unmarshal") {
		return errors.New("it is not valid OTLP/JSON: trace and span ids must be 32 and 16 hex digits, not base64")
	}
	if key := lastQuotedKey.FindStringSubmatch(quotation); key != nil {
		cause = fmt.Sprintf("near %s: %s", key[1], cause)
	}
	return errors.New("it is not valid OTLP/JSON: " + cause)
}

// decodeProtobuf tries the other signals too, since protobuf does not say which it holds.
func decodeProtobuf(data []byte) (ptrace.Traces, error) {
	request, err := (&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(data)
	if err == nil {
		return request, nil
	}
	if _, err := (&pmetric.ProtoUnmarshaler{}).UnmarshalMetrics(data); err == nil {
		return request, errOtherSignal
	}
	if _, err := (&plog.ProtoUnmarshaler{}).UnmarshalLogs(data); err == nil {
		return request, errOtherSignal
	}
	return request, fmt.Errorf("it is not valid OTLP protobuf: %w", err)
}
