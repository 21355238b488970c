package runguardproxyreceiver

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"regexp"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/confighttp"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/confmap"
)

// Config configures the proxy.
type Config struct {
	Server confighttp.ServerConfig `mapstructure:",squash"`
	// Gate is how the runguard processor's gate is reached.
	Gate confighttp.ClientConfig `mapstructure:"gate"`
	// Upstreams are the only hosts that calls go to, by the name that a path starts with. Without any, they are openai, anthropic and gemini.
	Upstreams map[string]Upstream `mapstructure:"upstreams"`
	// FailClosed turns calls away while the gate gives no verdict.
	FailClosed bool `mapstructure:"fail_closed"`
	// DrainTimeout is how long a shutdown waits for calls under way.
	DrainTimeout time.Duration `mapstructure:"drain_timeout"`

	_ struct{}
}

// Upstream is how one provider is reached.
type Upstream struct {
	Client confighttp.ClientConfig `mapstructure:",squash"`

	_ struct{}
}

// longestCall is the timeout of the providers' own SDKs.
const longestCall = 10 * time.Minute

func createDefaultConfig() component.Config {
	server := confighttp.NewDefaultServerConfig()
	server.NetAddr.Endpoint = "localhost:4392"
	// The proxy must not be what ends a slow call, or turns a large one away.
	server.ReadTimeout, server.WriteTimeout, server.MaxRequestBodySize = longestCall, 0, math.MaxInt64-1
	// A compressed body passes as it came.
	server.CompressionAlgorithms = []string{}
	gate := defaultClient("http://localhost:4390")
	gate.Timeout, gate.MaxConnsPerHost = 2*time.Second, idleConnections
	return &Config{Server: server, Gate: gate, DrainTimeout: longestCall}
}

// idleConnections replaces Go's 2 for each host, with which parallel calls would keep connecting anew.
const idleConnections = 100

func defaultClient(endpoint string) confighttp.ClientConfig {
	keepalive := confighttp.NewDefaultKeepaliveClientConfig()
	keepalive.MaxIdleConnsPerHost = idleConnections
	client := confighttp.NewDefaultClientConfig()
	client.Endpoint, client.Keepalive = endpoint, configoptional.Some(keepalive)
	// Each open stream has a connection, and these with it. Larger bodies bypass them.
	client.ReadBufferSize, client.WriteBufferSize = 2<<10, 2<<10
	return client
}

// Unmarshal gives an upstream the defaults of an HTTP client.
func (u *Upstream) Unmarshal(conf *confmap.Conf) error {
	u.Client = defaultClient("")
	return conf.Unmarshal(&u.Client)
}

func (c *Config) upstreams() map[string]Upstream {
	if len(c.Upstreams) > 0 {
		return c.Upstreams
	}
	return map[string]Upstream{
		"openai":    {Client: defaultClient("https://api.openai.com")},
		"anthropic": {Client: defaultClient("https://api.anthropic.com")},
		"gemini":    {Client: defaultClient("https://generativelanguage.googleapis.com")},
	}
}

var upstreamName = regexp.MustCompile(`^\w[\w.-]*$`)

// Validate says what is wrong with the config.
func (c *Config) Validate() error {
	faults := []error{checkEndpoint("gate", c.Gate.Endpoint)}
	if c.Gate.Timeout <= 0 {
		faults = append(faults, errors.New("gate.timeout must be above zero, or a silent gate would hold up every call"))
	}
	if c.DrainTimeout < 0 {
		faults = append(faults, errors.New("drain_timeout must not be negative"))
	}
	for name, upstream := range c.Upstreams {
		if !upstreamName.MatchString(name) {
			faults = append(faults, fmt.Errorf("upstreams: the name %q may have only letters, digits, and after those . _ -", name))
		}
		faults = append(faults, checkEndpoint("upstreams."+name, upstream.Client.Endpoint))
	}
	return errors.Join(faults...)
}

// checkEndpoint does not repeat the endpoint, which may hold a password.
func checkEndpoint(setting, endpoint string) error {
	parsed, err := url.Parse(endpoint)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" {
		return fmt.Errorf("%s.endpoint must be a URL that starts with http:// or https://", setting)
	}
	return nil
}
