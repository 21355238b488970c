// Package api serves the gate and the admin routes. docs/openapi.yaml describes both.
package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strings"
)

const (
	jsonType     = "application/json"
	protobufType = "application/x-protobuf"
)

// problem is shaped as OpenAI's errors are, so that model SDKs show it.
type problem struct {
	Code    string `json:"code"`
	Type    string `json:"type"`
	Message string `json:"message"`
}

type failure struct {
	Error *problem `json:"error"`
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	header := w.Header()
	header.Set("Content-Type", jsonType)
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	// It fails only when the caller has gone.
	_ = json.NewEncoder(w).Encode(body)
}

func writeError(w http.ResponseWriter, status int, message string) {
	code := strings.ReplaceAll(strings.ToLower(http.StatusText(status)), " ", "_")
	writeJSON(w, status, failure{&problem{Code: code, Type: code, Message: message}})
}

// WriteError gives the errors of the server's own layers, such as authentication, the routes' shape.
func WriteError(w http.ResponseWriter, _ *http.Request, message string, status int) {
	writeError(w, status, message)
}

// writeBodyError answers a request whose body could not be used.
func writeBodyError(w http.ResponseWriter, err error) {
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		writeError(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over the limit of %d bytes", tooLarge.Limit))
		return
	}
	writeError(w, http.StatusBadRequest, err.Error())
}

// mediaType is empty for a header that cannot be read.
func mediaType(r *http.Request) string {
	name, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return name
}
