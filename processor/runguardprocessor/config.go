package runguardprocessor

import (
	"errors"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/confighttp"
	"go.opentelemetry.io/collector/config/confignet"
	"go.opentelemetry.io/collector/config/configoptional"

	"github.com/otel-runguard/runguard/internal/guard"
)

// Config is the processor's configuration.
type Config struct {
	// Config has mode, session, detectors, overrides, breaker, pricing and limits.
	guard.Config `mapstructure:",squash"`

	// Gate serves the verdicts that agents and gateways ask for. It is off unless set.
	Gate configoptional.Optional[confighttp.ServerConfig] `mapstructure:"gate"`
	// Admin serves the sessions, and resets, blocks and exempts them. It is off unless set.
	Admin configoptional.Optional[confighttp.ServerConfig] `mapstructure:"admin"`
	// Storage names a storage extension. Without one, a restart or reload forgets all spend.
	Storage *component.ID `mapstructure:"storage"`
	// SharedState names an extension through which several collectors share sessions.
	SharedState *component.ID `mapstructure:"shared_state"`

	// Keeps other packages from writing unkeyed literals, which a new field would break.
	_ struct{}
}

func createDefaultConfig() component.Config {
	return &Config{
		Config: guard.DefaultConfig(),
		Gate:   configoptional.Default(defaultListener("localhost:4390")),
		Admin:  configoptional.Default(defaultListener("localhost:4391")),
	}
}

func defaultListener(endpoint string) confighttp.ServerConfig {
	listener := confighttp.NewDefaultServerConfig()
	listener.NetAddr = confignet.AddrConfig{Endpoint: endpoint, Transport: confignet.TransportTypeTCP}
	listener.ReadHeaderTimeout = 10 * time.Second
	return listener
}

// Validate names the key of every senseless value.
func (c *Config) Validate() error {
	errs := []error{c.Check()}
	gate, admin := c.Gate.Get(), c.Admin.Get()
	if gate != nil && gate.NetAddr.Endpoint == "" {
		errs = append(errs, errors.New("gate.endpoint must not be empty"))
	}
	if admin != nil && admin.NetAddr.Endpoint == "" {
		errs = append(errs, errors.New("admin.endpoint must not be empty"))
	}
	if gate != nil && admin != nil && gate.NetAddr.Endpoint == admin.NetAddr.Endpoint {
		errs = append(errs, errors.New("admin.endpoint must differ from gate.endpoint, or any agent could reset its own breaker"))
	}
	return errors.Join(errs...)
}
