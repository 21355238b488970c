package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"go.opentelemetry.io/collector/client"
	"go.uber.org/zap"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/query"
)

const maxOrderBytes = 1 << 10

func (a Admin) reset(w http.ResponseWriter, r *http.Request) {
	session, known := a.Guard.Reset(target(r))
	if !known {
		a.writeUnknown(w)
		return
	}
	a.log(r, "reset", &session)
	writeJSON(w, http.StatusOK, newSessionView(&session))
}

// order serves a block or an exemption.
func (a Admin) order(action string, apply func(scope, id string, duration time.Duration) query.Summary) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		duration, err := readDuration(w, r)
		if err == nil {
			err = a.checkScope(r)
		}
		if err != nil {
			writeBodyError(w, err)
			return
		}
		scope, id := target(r)
		session := apply(scope, id, duration)
		a.log(r, action, &session, zap.Stringer("duration", duration))
		writeJSON(w, http.StatusOK, newSessionView(&session))
	}
}

// readOrder reads a body that must be like the example.
func readOrder(w http.ResponseWriter, r *http.Request, order any, example string) error {
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxOrderBytes))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(order); err != nil {
		return fmt.Errorf("the body must be JSON such as %s: %w", example, err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("the body must be one JSON object, with nothing after it")
	}
	return nil
}

func readDuration(w http.ResponseWriter, r *http.Request) (time.Duration, error) {
	var order struct {
		Duration string `json:"duration"`
	}
	if err := readOrder(w, r, &order, `{"duration": "1h"}`); err != nil {
		return 0, err
	}
	duration, err := time.ParseDuration(order.Duration)
	if err != nil {
		return 0, fmt.Errorf("duration must be such as 90s, 10m or 24h, not %q", order.Duration)
	}
	return duration, detect.CheckDuration("duration", duration, time.Second)
}

// checkScope catches an order that would create a session beside the intended one, and so seem to work.
func (a Admin) checkScope(r *http.Request) error {
	scope, id := target(r)
	switch _, known := a.Guard.Session(scope, id); {
	case known:
	case a.Guard.Scoped() && !r.URL.Query().Has("scope"):
		return errors.New("session.scope is set, so give the session's scope with ?scope=, even if it is empty")
	case !a.Guard.Scoped() && scope != "":
		return errors.New("session.scope is not set, so no session has a scope")
	}
	return nil
}

func (a Admin) log(r *http.Request, action string, s *query.Summary, more ...zap.Field) {
	a.logAction(r, action, append([]zap.Field{zap.String("session_id", s.ID), zap.String("scope", s.Scope), zap.String("service", s.Service)}, more...)...)
}

func (a Admin) logAction(r *http.Request, action string, about ...zap.Field) {
	fields := append(append([]zap.Field{zap.String("action", action)}, about...), zap.String("remote_address", r.RemoteAddr))
	if auth := client.FromContext(r.Context()).Auth; auth != nil {
		// These are what the basicauth and oidc extensions call the user. Other attributes can hold the credential.
		for _, name := range []string{"username", "subject"} {
			if user, ok := auth.GetAttribute(name).(string); ok {
				fields = append(fields, zap.String("user", user))
				break
			}
		}
	}
	a.Logger.Info("RunGuard admin action", fields...)
}
