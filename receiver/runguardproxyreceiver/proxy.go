package runguardproxyreceiver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/config/confighttp"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/receiverhelper"
	"go.opentelemetry.io/otel/metric/noop"
	tracenoop "go.opentelemetry.io/otel/trace/noop"
	"go.uber.org/zap"

	"github.com/otel-runguard/runguard/internal/hooks"
)

type proxy struct {
	config *Config
	logger *zap.Logger
	next   consumer.Traces
	report *receiverhelper.ObsReport
	meter  *meter
	now    func() time.Time

	conversations *hooks.Reader
	buffers       *buffers
	calls         underWay

	// These are set by Start.
	upstreams map[string]*upstream
	gate      *gate
	server    *http.Server
	serving   sync.WaitGroup
	// hangUp ends all that is still open, WebSockets too.
	hangUp context.CancelFunc
}

func newProxy(set receiver.Settings, config *Config, next consumer.Traces) (*proxy, error) {
	report, err := receiverhelper.NewObsReport(receiverhelper.ObsReportSettings{ReceiverID: set.ID, Transport: "http", ReceiverCreateSettings: set})
	if err != nil {
		return nil, err
	}
	meter, err := newMeter(set.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	p := &proxy{
		config: config, logger: set.Logger, next: next, report: report, meter: meter, now: time.Now,
		buffers: newBuffers(),
	}
	p.conversations = hooks.NewReader(func() time.Time { return p.now() })
	return p, nil
}

func (p *proxy) Start(ctx context.Context, host component.Host) error {
	if err := p.connect(ctx, host); err != nil {
		return err
	}
	// The Collector's own spans of a request would have its URL, which may hold a key or a token.
	untraced := component.TelemetrySettings{Logger: p.logger, TracerProvider: tracenoop.NewTracerProvider(), MeterProvider: noop.NewMeterProvider()}
	settings := p.config.Server
	server, err := settings.ToServer(ctx, host.GetExtensions(), untraced, http.HandlerFunc(p.serve), confighttp.WithErrorHandler(turnAway))
	if err != nil {
		return err
	}
	listener, err := settings.ToListener(ctx)
	if err != nil {
		return err
	}
	open, hangUp := context.WithCancel(context.Background())
	server.BaseContext = func(net.Listener) context.Context { return open }
	server.Handler = readAddress(settings.Auth.Get(), server.Handler)
	p.server, p.hangUp = server, hangUp
	p.logger.Info("RunGuard is listening", zap.String("listener", "proxy"), zap.Stringer("endpoint", listener.Addr()))
	p.serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			componentstatus.ReportStatus(host, componentstatus.NewFatalErrorEvent(err))
		}
	})
	return nil
}

// connect gives the clients no tracer, so that they record no URL and leave the caller's traceparent as it is.
func (p *proxy) connect(ctx context.Context, host component.Host) error {
	untraced := component.TelemetrySettings{Logger: p.logger}
	p.upstreams = map[string]*upstream{}
	for name, settings := range p.config.upstreams() {
		client, err := settings.Client.ToClient(ctx, host.GetExtensions(), untraced)
		if err == nil {
			p.upstreams[name], err = newUpstream(name, settings.Client.Endpoint, client)
		}
		if err != nil {
			return fmt.Errorf("upstreams.%s: %w", name, err)
		}
	}
	client, err := p.config.Gate.ToClient(ctx, host.GetExtensions(), untraced)
	if err != nil {
		return fmt.Errorf("gate: %w", err)
	}
	p.gate = newGate(p.config.Gate.Endpoint, client, p.logger)
	return nil
}

// Shutdown goes on taking calls until those under way have ended, so that one long stream does not keep the port shut.
func (p *proxy) Shutdown(ctx context.Context) error {
	defer p.meter.builder.Shutdown()
	if p.server == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, p.config.DrainTimeout)
	defer cancel()
	select {
	case <-p.calls.ended():
	case <-ctx.Done():
	}
	if p.server.Shutdown(ctx) != nil {
		p.logger.Warn("RunGuard's proxy is cutting off calls that have outlasted drain_timeout")
	}
	p.hangUp()
	err := p.server.Close()
	p.serving.Wait()
	<-p.calls.ended()
	p.gate.client.CloseIdleConnections()
	for _, u := range p.upstreams {
		u.client.CloseIdleConnections()
	}
	return err
}
