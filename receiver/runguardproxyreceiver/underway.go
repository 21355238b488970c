package runguardproxyreceiver

import (
	"context"
	"sync"
)

// underWay counts work, so that what has begun can be waited for while more begins.
type underWay struct {
	mutex   sync.Mutex
	current *sync.WaitGroup
}

// begin returns the group that the work is counted in, until its Done.
func (u *underWay) begin() *sync.WaitGroup {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if u.current == nil {
		u.current = new(sync.WaitGroup)
	}
	u.current.Add(1)
	return u.current
}

// ended returns a channel that closes once all that has begun so far has ended.
func (u *underWay) ended() <-chan struct{} {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	begun, done := u.current, make(chan struct{})
	u.current = new(sync.WaitGroup)
	u.current.Go(func() {
		if begun != nil {
			begun.Wait()
		}
		close(done)
	})
	return done
}

// wait returns once all that has begun so far has ended, or ctx has.
func (u *underWay) wait(ctx context.Context) {
	select {
	case <-u.ended():
	case <-ctx.Done():
	}
}
