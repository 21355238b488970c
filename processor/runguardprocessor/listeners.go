package runguardprocessor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/config/confighttp"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/otel-runguard/runguard/internal/api"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/hooks"
)

func (e *engine) startListeners(ctx context.Context, host component.Host) error {
	if config := e.config.Gate.Get(); config != nil {
		if err := e.startGate(ctx, host, config); err != nil {
			return fmt.Errorf("gate: %w", err)
		}
	}
	if config := e.config.Admin.Get(); config != nil {
		if err := e.startAdmin(ctx, host, config); err != nil {
			return fmt.Errorf("admin: %w", err)
		}
	}
	return nil
}

func (e *engine) startGate(ctx context.Context, host component.Host, config *confighttp.ServerConfig) error {
	gate := api.Gate{
		Guard: e.guard, Observe: e.observePosted, Report: e.dispatch, Answered: e.telemetry.gateAnswered,
		Hooks: hooks.NewReader(time.Now), PostedBytes: e.postedBytes(),
	}
	onError := confighttp.WithErrorHandler(e.reportLockedOut(errorWriter(config)))
	server, err := config.ToServer(ctx, host.GetExtensions(), e.settings.TelemetrySettings, gate.Handler(), onError)
	if err != nil {
		return err
	}
	if config.Auth.HasValue() {
		server.Handler = api.TokenAsBearer(server.Handler)
	}
	return e.listen(ctx, host, "gate", config, server)
}

func (e *engine) startAdmin(ctx context.Context, host component.Host, config *confighttp.ServerConfig) error {
	admin := api.Admin{
		Guard:    e.guard,
		Logger:   e.settings.Logger.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core { return unsampled{core} })),
		Started:  e.guard.Now(),
		Durable:  e.config.Storage != nil || e.config.SharedState != nil,
		TraceURL: e.config.TraceURL,
		Hosts:    hostNames(config),
		AnyHost:  config.TLS.HasValue() || config.Auth.HasValue(),
	}
	if !config.Auth.HasValue() {
		admin.Token = (*string)(e.config.AdminToken)
	}
	server, err := config.ToServer(ctx, host.GetExtensions(), e.settings.TelemetrySettings, admin.Handler(), confighttp.WithErrorHandler(errorWriter(config)))
	if err != nil {
		return err
	}
	return e.listen(ctx, host, "admin", config, server)
}

// observePosted forwards only the trips. The spans themselves reach the pipeline by the app's own export.
func (e *engine) observePosted(ctx context.Context, traces ptrace.Traces) {
	e.dispatch(e.guard.Observe(traces, guard.Source{Gate: true, Route: &route{client: client.FromContext(ctx)}}))
}

func (e *engine) listen(ctx context.Context, host component.Host, name string, config *confighttp.ServerConfig, server *http.Server) error {
	listener, err := config.ToListener(ctx)
	if err != nil {
		return err
	}
	e.settings.Logger.Info("RunGuard is listening", zap.String("listener", name), zap.Stringer("endpoint", listener.Addr()))
	e.serve(host, name, server, listener)
	return nil
}

type errorHandler func(w http.ResponseWriter, r *http.Request, message string, status int)

// reportLockedOut tells operators of the callers that the gate's authenticator turns away, most of which go on unguarded.
func (e *engine) reportLockedOut(next errorHandler) errorHandler {
	logger := e.settings.Logger.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		return zapcore.NewSamplerWithOptions(core, warnEvery, 1, 0)
	}))
	return func(w http.ResponseWriter, r *http.Request, message string, status int) {
		if status == http.StatusUnauthorized {
			e.telemetry.gateAnswered("unauthorized")
			logger.Warn("RunGuard's gate turned away a caller, whose agents may be unguarded; give it RUNGUARD_TOKEN",
				zap.String("remote_address", r.RemoteAddr))
			message = "RunGuard's gate did not accept the credential, so check RUNGUARD_TOKEN: " + message
		}
		next(w, r, message, status)
	}
}

// errorWriter adds the challenge that the basicauth extension leaves out, without which a browser asks for no password.
func errorWriter(config *confighttp.ServerConfig) errorHandler {
	auth := config.Auth.Get()
	basic := auth != nil && auth.Config.AuthenticatorID.Type().String() == "basicauth"
	return func(w http.ResponseWriter, _ *http.Request, message string, status int) {
		if basic && status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", api.Challenge)
		}
		api.WriteError(w, status, message)
	}
}

func (e *engine) serve(host component.Host, name string, server *http.Server, listener net.Listener) {
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			componentstatus.ReportStatus(host, componentstatus.NewFatalErrorEvent(fmt.Errorf("%s: %w", name, err)))
		}
	})
	e.stops = append(e.stops, func(ctx context.Context) {
		if server.Shutdown(ctx) != nil {
			// A stalled client must not hold up a reload.
			_ = server.Close()
		}
		serving.Wait()
	})
}

// hostNames returns the names by which the config says that the listener is reached.
func hostNames(config *confighttp.ServerConfig) []string {
	names := []string{(&url.URL{Host: config.NetAddr.Endpoint}).Hostname()}
	if cors := config.CORS.Get(); cors != nil {
		for _, origin := range cors.AllowedOrigins {
			if parsed, err := url.Parse(origin); err == nil {
				names = append(names, parsed.Hostname())
			}
		}
	}
	return names
}

// unsampled passes by the Collector's log sampling, which would drop most of a script's actions.
type unsampled struct{ zapcore.Core }

func (u unsampled) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if u.Enabled(entry.Level) {
		return checked.AddCore(entry, u.Core)
	}
	return checked
}
