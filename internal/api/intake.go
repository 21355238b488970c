package api

import (
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"time"
)

const (
	defaultPostedBytes = 32 << 20
	// usualPost is above what a client posts before an ordinary call.
	usualPost = 64 << 10
	// bodyTimeout keeps a stalled client from holding a connection for ever.
	bodyTimeout = 30 * time.Second
)

var errBusy = errors.New("the gate has no room for this body, or it came too slowly; try again")

// intake bounds the bodies that are in memory together, since no memory_limiter stands before the gate.
type intake struct {
	most int64

	mu       sync.Mutex
	held     int64
	arriving map[*heldBody]struct{}
}

func boundBodies(most int64, next http.Handler) http.Handler {
	in := &intake{most: most, arriving: map[*heldBody]struct{}{}}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength != 0 {
			body := in.admit(r.Body, http.NewResponseController(w))
			defer in.release(body)
			r.Body = body
		}
		next.ServeHTTP(w, r)
	})
}

// heldBody is a body whose bytes count against the intake. The intake's lock guards size and dropped.
type heldBody struct {
	io.ReadCloser
	intake     *intake
	connection *http.ResponseController
	began      time.Time
	size       int64
	dropped    bool
}

func (b *heldBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	fits := b.intake.hold(b, int64(n), err == nil)
	if !fits || errors.Is(err, os.ErrDeadlineExceeded) {
		return n, errBusy
	}
	return n, err
}

// reserve asks for room for what a request's body, which has been read, is about to become.
func reserve(r *http.Request, size int64) error {
	if b, held := r.Body.(*heldBody); held && !b.intake.hold(b, size, false) {
		return errBusy
	}
	return nil
}

func (in *intake) admit(body io.ReadCloser, connection *http.ResponseController) *heldBody {
	b := &heldBody{ReadCloser: body, intake: in, connection: connection, began: time.Now()}
	// Not every listener has deadlines, and the bound holds without one.
	_ = connection.SetReadDeadline(b.began.Add(bodyTimeout))
	in.mu.Lock()
	defer in.mu.Unlock()
	in.arriving[b] = struct{}{}
	return b
}

func (in *intake) release(b *heldBody) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.drop(b)
}

func (in *intake) drop(b *heldBody) {
	delete(in.arriving, b)
	in.held -= b.size
	b.size, b.dropped = 0, true
}

// hold adds to a body's size, and reports whether it may go on. Stalled bodies make way for it.
func (in *intake) hold(b *heldBody, size int64, stillArriving bool) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if b.dropped {
		return false
	}
	b.size += size
	in.held += size
	if !stillArriving {
		delete(in.arriving, b)
	}
	for !in.fits(b) {
		loser := in.slowest(b)
		in.drop(loser)
		if loser == b {
			return false
		}
		_ = loser.connection.SetReadDeadline(time.Now())
	}
	return true
}

// fits lets one body alone be as large as the listener allows, and a usual one pass beside that.
func (in *intake) fits(b *heldBody) bool {
	return in.held <= in.most || in.held == b.size || b.size <= usualPost && in.held <= 2*in.most
}

// slowest returns the unfinished body that has held the most for longest, or b if none is worse than b.
func (in *intake) slowest(b *heldBody) *heldBody {
	now := time.Now()
	burden := func(b *heldBody) float64 { return float64(b.size) * now.Sub(b.began).Seconds() }
	for other := range in.arriving {
		if burden(other) > burden(b) {
			b = other
		}
	}
	return b
}
