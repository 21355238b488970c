package runguardvalkeyextension

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/valkey-io/valkey-go"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configtls"
	"go.opentelemetry.io/collector/extension"

	"github.com/otel-runguard/runguard/extension/runguardvalkeyextension/internal/metadata"
	"github.com/otel-runguard/runguard/internal/store"
)

// NewFactory returns the factory of the runguard_valkey extension.
func NewFactory() extension.Factory {
	return extension.NewFactory(metadata.Type, createDefaultConfig, create, metadata.ExtensionStability)
}

func createDefaultConfig() component.Config {
	return &Config{TLS: configtls.NewDefaultClientConfig(), Timeout: 2 * time.Second}
}

func create(_ context.Context, _ extension.Settings, config component.Config) (extension.Extension, error) {
	return &provider{config: config.(*Config)}, nil
}

// provider holds no connection. Each processor has its own, and closes it.
type provider struct {
	component.ShutdownFunc
	config  *Config
	options valkey.ClientOption
}

var _ store.ServerProvider = (*provider)(nil)

// Start does not connect, because a server that is down must not keep spans from flowing.
func (p *provider) Start(ctx context.Context, _ component.Host) error {
	c := p.config
	tlsConfig, err := c.TLS.LoadTLSConfig(ctx)
	if err != nil {
		return fmt.Errorf("tls: %w", err)
	}
	p.options = valkey.ClientOption{
		InitAddress: c.Endpoints, Username: c.Username, Password: string(c.Password), SelectDB: c.Database, TLSConfig: tlsConfig,
		Dialer: net.Dialer{Timeout: c.Timeout}, ConnWriteTimeout: c.Timeout,
		// The processor tries again by itself, and nothing is read twice unchanged.
		DisableRetry: true, DisableCache: true,
		// Redis 7.0 has no CLIENT SETINFO, and does not start with an ACL that names it.
		ClientSetInfo: valkey.DisableClientSetInfo,
		// One caller needs one connection to each node.
		PipelineMultiplex: -1,
	}
	return nil
}

// Server implements store.ServerProvider.
func (p *provider) Server(namespace string) store.Server {
	return &server{connection: connection{options: p.options, timeout: p.config.Timeout}, prefix: p.config.KeyPrefix + namespace + ":"}
}
