package pricing

import (
	"hash/maphash"
	"math/rand/v2"
	"strings"
	"sync/atomic"
)

const (
	cacheSets = 512
	cacheWays = 4
)

// quote is what a provider and model resolved to. Its prices never change once cached.
type quote struct {
	hash            uint64
	provider, model string
	offer
	// told is set once a guess has been reported.
	told atomic.Bool
}

// cache remembers a fixed number of quotes. A hit writes nothing, so cores never contend, which an
// LRU cannot offer. A full set gives up a random quote, and its model returns with its next call.
type cache struct {
	seed maphash.Seed // random, so that names cannot be chosen to share a set
	sets [cacheSets][cacheWays]atomic.Pointer[quote]
}

func (c *cache) hash(provider, model string) uint64 {
	return maphash.String(c.seed, model) + 31*maphash.String(c.seed, provider)
}

func (c *cache) get(provider, model string) *quote {
	hash := c.hash(provider, model)
	set := &c.sets[hash%cacheSets]
	for i := range set {
		if q := set[i].Load(); q != nil && q.hash == hash && q.model == model && q.provider == provider {
			return q
		}
	}
	return nil
}

// put clones the names, which may be slices of a large span.
func (c *cache) put(provider, model string, prices offer) *quote {
	q := &quote{hash: c.hash(provider, model), provider: strings.Clone(provider), model: strings.Clone(model), offer: prices}
	set := &c.sets[q.hash%cacheSets]
	for i := range set {
		if set[i].Load() == nil && set[i].CompareAndSwap(nil, q) {
			return q
		}
	}
	set[rand.N(cacheWays)].Store(q) //nolint:gosec // Which quote goes is no secret.
	return q
}
