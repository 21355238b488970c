package runguardproxyreceiver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/config/confighttp"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/receiverhelper"
	"go.opentelemetry.io/otel/metric/noop"
	tracenoop "go.opentelemetry.io/otel/trace/noop"
	"go.uber.org/zap"
)

type proxy struct {
	*lasting
	id        component.ID
	config    *Config
	logger    *zap.Logger
	next      consumer.Traces
	report    *receiverhelper.ObsReport
	meter     *meter
	reloading func() bool
	// users are the calls that are using gate or next.
	users sync.WaitGroup

	// These are set by Start.
	upstreams map[string]*upstream
	gate      *gate
	server    *http.Server
	serving   sync.WaitGroup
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
	return &proxy{
		lasting: newLasting(), id: set.ID, config: config, logger: set.Logger, next: next, report: report, meter: meter,
		reloading: calledByReload,
	}, nil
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
	p.takeOver()
	server.BaseContext = func(net.Listener) context.Context { return p.open }
	server.Handler = readAddress(settings.Auth.Get(), server.Handler)
	p.server = server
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

// Shutdown waits for the calls under way only if the process is ending. In a reload, the other receivers would stay shut meanwhile.
func (p *proxy) Shutdown(ctx context.Context) error {
	defer p.meter.builder.Shutdown()
	if p.server == nil {
		return nil
	}
	if p.reloading() {
		p.closeServer()
		p.handOver()
	} else {
		p.drain(ctx)
	}
	p.gate.client.CloseIdleConnections()
	return nil
}

// drain goes on taking calls until those under way have ended, so that one long stream does not keep the port shut.
func (p *proxy) drain(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, p.config.DrainTimeout)
	defer cancel()
	p.calls.wait(ctx)
	p.closeServer()
	p.calls.wait(ctx)
	p.hangUp()
	<-p.calls.ended()
}

// closeServer frees the port at once. Each connection closes when its call has ended, or with hangUp.
func (p *proxy) closeServer() {
	server, closing := p.server, p.calls.begin()
	p.server = nil
	go func() {
		defer closing.Done()
		if server.Shutdown(p.open) != nil {
			p.logger.Warn("RunGuard's proxy is cutting off calls that have outlasted drain_timeout")
			_ = server.Close()
		}
		for _, u := range p.upstreams {
			u.client.CloseIdleConnections()
		}
	}()
	p.serving.Wait()
}
