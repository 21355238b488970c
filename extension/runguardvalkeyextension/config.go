package runguardvalkeyextension

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/collector/config/configopaque"
	"go.opentelemetry.io/collector/config/configtls"
)

// Config is the extension's configuration.
type Config struct {
	// Endpoints is the host:port of one server, or of some nodes of a cluster.
	Endpoints []string            `mapstructure:"endpoints"`
	Username  string              `mapstructure:"username"`
	Password  configopaque.String `mapstructure:"password"`
	Database  int                 `mapstructure:"database"`
	// TLS is on unless its insecure is set.
	TLS configtls.ClientConfig `mapstructure:"tls"`
	// KeyPrefix keeps apart the deployments that use one server.
	KeyPrefix string `mapstructure:"key_prefix"`
	// Timeout bounds connecting, and each batch of commands.
	Timeout time.Duration `mapstructure:"timeout"`

	// Keeps other packages from writing unkeyed literals, which a new field would break.
	_ struct{}
}

// Validate names the key of every senseless value.
func (c *Config) Validate() error {
	var errs []error
	if len(c.Endpoints) == 0 {
		errs = append(errs, errors.New("endpoints must list at least one host:port"))
	}
	for i, endpoint := range c.Endpoints {
		// The value is not quoted, since a URL may hold a password.
		if !isHostAndPort(endpoint) {
			errs = append(errs, fmt.Errorf("endpoints[%d] must be host:port, with no scheme or credentials", i))
		}
	}
	if c.Database < 0 {
		errs = append(errs, fmt.Errorf("database must not be negative, as %d is", c.Database))
	}
	if c.Timeout < 10*time.Millisecond || c.Timeout > time.Minute {
		errs = append(errs, fmt.Errorf("timeout must be between 10ms and 1m, not %s", c.Timeout))
	}
	return errors.Join(errs...)
}

func isHostAndPort(endpoint string) bool {
	host, port, err := net.SplitHostPort(endpoint)
	number, _ := strconv.ParseUint(port, 10, 32)
	return err == nil && host != "" && !strings.ContainsAny(host, "/@") && number > 0 && number < 1<<16
}
