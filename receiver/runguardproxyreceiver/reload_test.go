package runguardproxyreceiver

import (
	"context"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// beginReload stops the proxy as a reload does.
func (r *rig) beginReload() {
	r.proxy.reloading = func() bool { return true }
	require.NoError(r.t, r.proxy.Shutdown(r.t.Context()))
}

// endReload starts the next proxy, with a gate and an engine that know nothing.
func (r *rig) endReload() {
	config := *r.config
	r.config = &config
	r.startGate()
	r.startProxy()
}

func TestAStreamThatEndsDuringAReloadIsToldToTheNextGateAndPipeline(t *testing.T) {
	r := newRig(t)
	body, goOn, _ := r.openStream(chatWire, 1)
	r.beginReload()
	close(goOn)
	rest, err := io.ReadAll(body)
	require.NoError(t, err)
	assert.Contains(t, string(rest), "finish_reason")
	assert.Zero(t, r.exported.SpanCount())

	r.endReload()
	assert.InEpsilon(t, chatWire.usd, r.onlySession().USD, 1e-6)
	assert.Len(t, r.spans(), 1)
}

func TestAStreamFromBeforeAReloadIsCutAndChargedIfItOutlastsTheDrain(t *testing.T) {
	r := newRig(t, func(r *rig) { r.config.DrainTimeout = time.Millisecond })
	body, _, hungUp := r.openStream(chatWire, 1)
	defer body.Close()
	r.beginReload()
	r.endReload()
	require.NoError(t, r.proxy.Shutdown(t.Context()))
	<-hungUp
	assert.Equal(t, 1, r.exported.SpanCount())
	assert.Positive(t, r.onlySession().USD)
}

func TestARequestThatIsStillComingAtAReloadGetsTheNextGatesVerdict(t *testing.T) {
	r := newRig(t)
	r.answerWith(chatWire.saying(done, false))
	body, upload := io.Pipe()
	request := r.request(http.MethodPost, chatPath, body, named, "Expect: 100-continue")
	r.client.Transport.(*http.Transport).ExpectContinueTimeout = time.Hour
	status := make(chan int)
	go func() { status <- r.do(request).status }()
	// This returns once the proxy has asked for the body.
	_, err := io.WriteString(upload, hello)
	require.NoError(t, err)

	r.beginReload()
	// Only the next gate finds the call too dear.
	r.settings.Detectors.Budget.SessionUSD = 0.000001
	r.endReload()
	require.NoError(t, upload.Close())
	assert.Equal(t, http.StatusForbidden, <-status)
}

func TestTheWaitForTheNextProxyEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, newLasting().withRunning(ctx, func(*proxy) { t.Error("no proxy is running") }), context.Canceled)
}
