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

// routes is a listener's part of docs/openapi.yaml, by pattern.
type routes map[string]http.HandlerFunc

func (rs routes) mux() *http.ServeMux {
	mux := http.NewServeMux()
	for pattern, handler := range rs {
		mux.Handle(pattern, handler)
	}
	return mux
}

// problem is shaped as OpenAI's errors are, so that model SDKs show it.
type problem struct {
	Code    string `json:"code"`
	Type    string `json:"type"`
	Message string `json:"message"`
}

type failure struct {
	Error *problem `json:"error"`
}

func writeHead(w http.ResponseWriter, status int, contentType string) {
	header := w.Header()
	header.Set("Content-Type", contentType)
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	writeHead(w, status, jsonType)
	// It fails only when the caller has gone.
	_ = json.NewEncoder(w).Encode(body)
}

// WriteError answers with an error in the shape that all routes use.
func WriteError(w http.ResponseWriter, status int, message string) {
	code := strings.ReplaceAll(strings.ToLower(http.StatusText(status)), " ", "_")
	writeJSON(w, status, failure{&problem{Code: code, Type: code, Message: message}})
}

// writeBodyError answers a request whose body could not be used.
func writeBodyError(w http.ResponseWriter, err error) {
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		WriteError(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over the limit of %d bytes", tooLarge.Limit))
		return
	}
	if errors.Is(err, errTooMany) {
		WriteError(w, http.StatusRequestEntityTooLarge, errTooMany.Error())
		return
	}
	if errors.Is(err, errBusy) {
		w.Header().Set("Retry-After", "1")
		WriteError(w, http.StatusServiceUnavailable, errBusy.Error())
		return
	}
	WriteError(w, http.StatusBadRequest, err.Error())
}

// mediaType is empty for a header that cannot be read.
func mediaType(r *http.Request) string {
	name, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return name
}
