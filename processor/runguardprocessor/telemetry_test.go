package runguardprocessor

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/collector/consumer/consumertest"
)

func TestLabelsAreCapped(t *testing.T) {
	r := newRig(t, nil)
	p := r.pipeline(consumertest.NewNop())
	for i := range maxServiceLabels + 3 {
		r.send(p, costlyCalls(fmt.Sprint("service-", i), i, 1))
	}
	trips := r.counter("trips", "service")
	assert.Len(t, trips, maxServiceLabels+1)
	assert.Equal(t, int64(3), trips[otherLabel])
	assert.Len(t, r.counter("tokens", "service"), maxServiceLabels+1)
	assert.Positive(t, r.counter("limit_hits", "limit")["metric_labels"])
}
