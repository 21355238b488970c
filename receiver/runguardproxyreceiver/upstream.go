package runguardproxyreceiver

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.uber.org/zap"
)

// A call's failure is one of these, or the provider's status.
const (
	cancelled     = "cancelled"
	timedOut      = "timeout"
	unreachable   = "connection_error"
	providerError = "provider_error"
)

type upstream struct {
	name   string
	url    *url.URL
	port   int
	client *http.Client
}

func newUpstream(name, endpoint string, client *http.Client) (*upstream, error) {
	parsed, err := url.Parse(endpoint)
	if err != nil {
		return nil, err
	}
	port, err := strconv.Atoi(cmp.Or(parsed.Port(), map[string]string{"http": "80", "https": "443"}[parsed.Scheme]))
	return &upstream{name, parsed, port, client}, err
}

// leavesBase reports whether a path could reach what is outside its upstream's own.
func leavesBase(path string) bool {
	plain, err := url.PathUnescape(path)
	return err != nil || slices.Contains(strings.Split(plain, "/"), "..")
}

// silent is for what ReverseProxy would log: a broken stream, which shows on the call's span.
var silent = log.New(io.Discard, "", 0)

// forward uses the client's transport alone, and so follows no redirect and keeps no cookie.
func (c *call) forward(w http.ResponseWriter, r *http.Request) {
	if timeout := c.upstream.client.Timeout; timeout > 0 {
		ctx, cancel := context.WithTimeout(r.Context(), timeout)
		defer cancel()
		r = r.WithContext(ctx)
	}
	forwarder := httputil.ReverseProxy{
		Transport: c, BufferPool: largeCopies, ErrorLog: silent,
		Rewrite: c.rewrite, ModifyResponse: c.receive, ErrorHandler: c.noResponse,
	}
	if c.route.Stream {
		forwarder.BufferPool = smallCopies
	}
	forwarder.ServeHTTP(w, r)
}

func (c *call) rewrite(r *httputil.ProxyRequest) {
	out := r.Out
	// The path has been checked.
	out.URL.Path, _ = url.PathUnescape(c.path)
	out.URL.RawPath, out.URL.RawQuery = c.path, r.In.URL.RawQuery
	r.SetURL(c.upstream.url)
	for name, values := range out.Header {
		if strings.HasPrefix(name, "X-Runguard-") || len(values) == 0 {
			delete(out.Header, name)
		}
	}
	if !isWebSocket(r.In) {
		// Java's client offers h2c with each call, which would take the rest of the connection out of sight.
		out.Header.Del("Upgrade")
		out.Header.Del("Connection")
	}
	if c.watched {
		out.Header.Set("Accept-Encoding", readableEncodings(out.Header, c.route.Stream))
	}
	c.body.attach(out)
}

// RoundTrip sends a request as it came if it is turned down with what we added, which not every provider takes.
func (c *call) RoundTrip(out *http.Request) (*http.Response, error) {
	transport := c.upstream.client.Transport
	response, err := transport.RoundTrip(out)
	if err != nil || response.StatusCode != http.StatusBadRequest && response.StatusCode != http.StatusUnprocessableEntity {
		return response, err
	}
	original := c.body.unedited(out)
	if original == nil {
		return response, nil
	}
	_ = response.Body.Close()
	c.hidesUsage, c.warningID = false, ""
	return transport.RoundTrip(original)
}

func (c *call) receive(response *http.Response) error {
	c.body.free()
	c.status = response.StatusCode
	if c.status == http.StatusForbidden && strings.HasPrefix(response.Request.Header.Get("Authorization"), signedPrefix) {
		c.logger.Warn("A request that is signed for its host cannot pass a proxy. Use a Bedrock API key.", zap.String("upstream", c.upstream.name))
	}
	switch {
	case !c.watched:
	case c.status >= http.StatusMultipleChoices:
		c.finish(strconv.Itoa(c.status))
	default:
		c.watch(response)
	}
	return nil
}

func (c *call) noResponse(w http.ResponseWriter, _ *http.Request, err error) {
	failure := failureOf(err)
	c.finish(failure)
	status := http.StatusBadGateway
	if failure == timedOut {
		status = http.StatusGatewayTimeout
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		status = http.StatusRequestEntityTooLarge
	}
	reason := reasonOf(err)
	if failure != cancelled {
		c.logger.Warn("RunGuard's proxy got no answer from an upstream", zap.String("upstream", c.upstream.name), zap.String("reason", reason))
	}
	(&answer{status, "runguard_no_answer", "RunGuard's proxy got no answer from " + c.upstream.name + ": " + reason}).write(w, c.route.API)
}

// reasonOf leaves out what an error quotes, which may be a header or a part of a reply.
func reasonOf(err error) string {
	reason, _, _ := strings.Cut(err.Error(), `"`)
	return strings.TrimRight(reason, ": ")
}

// failureOf takes a connection that was never made for no timeout, since nothing is billed for it.
func failureOf(err error) string {
	operation, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, context.Canceled):
		return cancelled
	case errors.Is(err, context.DeadlineExceeded) && (operation == nil || operation.Op != "dial"):
		return timedOut
	}
	return unreachable
}

// A stream's events are small, and it holds its buffers for as long as it is open.
var smallCopies, largeCopies = &copyBuffers{size: eventBytes}, &copyBuffers{size: 32 << 10}

type copyBuffers struct {
	size int
	pool sync.Pool
}

func (b *copyBuffers) Get() []byte {
	if used, ok := b.pool.Get().(*[]byte); ok {
		return *used
	}
	return make([]byte, b.size)
}

func (b *copyBuffers) Put(used []byte) { b.pool.Put(&used) }
