package runguardvalkeyextension

import (
	"context"
	"fmt"
	"time"

	"github.com/valkey-io/valkey-go"
)

// connection is a client that is made on first need, and again after any failure.
// That also finds the new primary after a failover that left the old one running.
type connection struct {
	options valkey.ClientOption
	timeout time.Duration
	client  valkey.Client
}

// do sends commands as one pipeline. It returns the first error, and no results if nothing was sent.
func (c *connection) do(ctx context.Context, build func(valkey.Builder) valkey.Commands) ([]valkey.ValkeyResult, error) {
	if err := c.connect(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	results := c.client.DoMulti(ctx, build(c.client.B())...)
	err := firstError(results)
	if err != nil {
		c.Close()
	}
	return results, err
}

func (c *connection) connect() error {
	if c.client != nil {
		return nil
	}
	client, err := valkey.NewClient(c.options)
	if err == nil {
		c.client = client
		return nil
	}
	how := "with TLS (tls.insecure turns it off)"
	if c.options.TLSConfig == nil {
		how = "without TLS"
	}
	if len(c.options.InitAddress) > 1 {
		how += ", as nodes of a cluster (of a primary and its replicas, list only the primary)"
	}
	return fmt.Errorf("connecting to %v %s: %w", c.options.InitAddress, how, err)
}

// Close implements store.Server.
func (c *connection) Close() {
	if c.client != nil {
		c.client.Close()
		c.client = nil
	}
}

func firstError(results []valkey.ValkeyResult) error {
	for _, result := range results {
		if err := result.Error(); err != nil && !valkey.IsValkeyNil(err) {
			return err
		}
	}
	return nil
}
