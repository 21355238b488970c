package runguardvalkeyextension

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
)

func configOf(t *testing.T, settings map[string]any) *Config {
	config := createDefaultConfig().(*Config)
	require.NoError(t, confmap.NewFromStringMap(settings).Unmarshal(config))
	return config
}

func TestABadValueNamesItsKey(t *testing.T) {
	require.NoError(t, configOf(t, map[string]any{"endpoints": []any{"valkey.invalid:6379", "[2001:db8::1]:7000"}}).Validate())
	require.ErrorContains(t, configOf(t, nil).Validate(), "endpoints must list")
	require.ErrorContains(t, configOf(t, map[string]any{"database": -1}).Validate(), "database")
	require.ErrorContains(t, configOf(t, map[string]any{"timeout": "0s"}).Validate(), "timeout")
	for _, endpoint := range []string{"valkey", ":6379", "valkey:0", "valkey:70000", "redis://valkey", "redis://me:secret@valkey:6379", "secret@valkey:6379"} {
		err := configOf(t, map[string]any{"endpoints": []any{endpoint}}).Validate()
		require.ErrorContains(t, err, "endpoints[0] must be host:port", endpoint)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestTLSIsOnUnlessTurnedOff(t *testing.T) {
	for _, insecure := range []bool{false, true} {
		p := &provider{config: configOf(t, map[string]any{"tls::insecure": insecure})}
		require.NoError(t, p.Start(t.Context(), componenttest.NewNopHost()))
		assert.Equal(t, insecure, p.options.TLSConfig == nil)
	}
	assert.False(t, configOf(t, nil).TLS.Insecure)
}

func TestAMissingCertificateStopsStartUp(t *testing.T) {
	p := &provider{config: configOf(t, map[string]any{"tls::ca_file": "missing.pem"})}
	assert.ErrorContains(t, p.Start(t.Context(), componenttest.NewNopHost()), "missing.pem")
}
