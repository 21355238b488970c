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
	a.ordered(w, r, "reset", session)
}

type timedOrder struct {
	Duration string `json:"duration"`
}

func (a Admin) block(w http.ResponseWriter, r *http.Request) {
	var order timedOrder
	if duration, ok := a.readTimed(w, r, &order, &order); ok {
		scope, id := target(r)
		a.ordered(w, r, "block", a.Guard.Block(scope, id, duration), zap.Stringer("duration", duration))
	}
}

func (a Admin) exempt(w http.ResponseWriter, r *http.Request) {
	var order struct {
		timedOrder
		PastBudgets bool `json:"past_budgets"`
	}
	duration, ok := a.readTimed(w, r, &order, &order.timedOrder)
	if !ok {
		return
	}
	exempt, fields := a.Guard.Exempt, []zap.Field{zap.Stringer("duration", duration)}
	if order.PastBudgets {
		exempt, fields = a.Guard.ExemptPastBudgets, append(fields, zap.Bool("past_budgets", true))
	}
	scope, id := target(r)
	a.ordered(w, r, "exempt", exempt(scope, id, duration), fields...)
}

func (a Admin) ordered(w http.ResponseWriter, r *http.Request, action string, session query.Summary, fields ...zap.Field) {
	a.log(r, action, &session, fields...)
	writeJSON(w, http.StatusOK, newSessionView(new(a.Guard.Standing(session))))
}

// readTimed reads an order that holds timed, and answers the request itself if that fails.
func (a Admin) readTimed(w http.ResponseWriter, r *http.Request, order any, timed *timedOrder) (time.Duration, bool) {
	var duration time.Duration
	err := readOrder(w, r, order, `{"duration": "1h"}`)
	if err == nil {
		duration, err = timed.duration()
	}
	if err == nil {
		err = a.checkScope(r)
	}
	if err != nil {
		writeBodyError(w, err)
	}
	return duration, err == nil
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

func (order *timedOrder) duration() (time.Duration, error) {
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
