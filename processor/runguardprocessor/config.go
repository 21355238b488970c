package runguardprocessor

import (
	"errors"
	"net"
	"strings"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/confighttp"
	"go.opentelemetry.io/collector/config/confignet"
	"go.opentelemetry.io/collector/config/configopaque"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/confmap"

	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/settings"
)

// Config is the processor's configuration.
type Config struct {
	// Config has the settings that decide what trips.
	guard.Config `mapstructure:",squash"`

	// Gate serves the verdicts that agents and gateways ask for. It is off unless set.
	Gate configoptional.Optional[confighttp.ServerConfig] `mapstructure:"gate"`
	// Admin serves the sessions, and resets, blocks and exempts them. It is off unless set.
	Admin configoptional.Optional[confighttp.ServerConfig] `mapstructure:"admin"`
	// AdminToken, if set, is what an action on the admin listener needs. While it is empty, every action is refused.
	AdminToken *configopaque.String `mapstructure:"admin_token"`
	// AdminBehindProxy says that a proxy authenticates whoever reaches the admin listener.
	AdminBehindProxy bool `mapstructure:"admin_behind_proxy"`
	// Storage names a storage extension. Without one, a restart or reload forgets all spend.
	Storage *component.ID `mapstructure:"storage"`
	// SharedState names an extension through which several collectors share sessions.
	SharedState *component.ID `mapstructure:"shared_state"`
	// Metrics adds labels to the metrics of cost and tokens.
	Metrics MetricsConfig `mapstructure:"metrics"`
	// Annotate puts each model call's cost on its span. Without it, spans pass unchanged.
	Annotate bool `mapstructure:"annotate"`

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

// Unmarshal implements confmap.Unmarshaler.
func (c *Config) Unmarshal(conf *confmap.Conf) error {
	if err := conf.Unmarshal(c); err != nil {
		return err
	}
	// An unset variable must lock the actions, and not open them.
	if conf.IsSet("admin_token") && c.AdminToken == nil {
		c.AdminToken = new(configopaque.String)
	}
	written := conf.ToStringMap()
	// The listeners' settings follow the Collector's rules.
	for _, key := range []string{"gate", "admin", "admin_token"} {
		delete(written, key)
	}
	return settings.CheckNoneEmpty(written, guard.DefaultConfig())
}

// Validate names the key of every senseless value.
func (c *Config) Validate() error {
	errs := []error{c.Check(), c.Metrics.check()}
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
	if admin != nil && !isLocal(admin.NetAddr) && !authenticates(admin) && !c.AdminBehindProxy {
		errs = append(errs, errors.New("admin.endpoint is open to the network, where anyone could read spend and lift breakers: "+
			"set admin.auth or admin.tls.client_ca_file, or admin_behind_proxy if a proxy guards it"))
	}
	if admin != nil && admin.Auth.HasValue() && c.AdminToken != nil && *c.AdminToken != "" {
		errs = append(errs, errors.New("admin_token cannot be used with admin.auth, since a request has one Authorization header"))
	}
	return errors.Join(errs...)
}

func isLocal(address confignet.AddrConfig) bool {
	host, _, _ := net.SplitHostPort(address.Endpoint)
	return address.Transport == confignet.TransportTypeUnix || strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

func authenticates(listener *confighttp.ServerConfig) bool {
	tls := listener.TLS.Get()
	return listener.Auth.HasValue() || tls != nil && tls.ClientCAFile != ""
}
