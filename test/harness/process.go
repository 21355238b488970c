// Package harness runs the built collector and other real programs on loopback, for tests.
package harness

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience is how long a real program gets to do what a test waits for.
const Patience = 60 * time.Second

// root is looked for above the test's own folder, because -trimpath hides where the source is.
var root = func() string {
	folder, _ := os.Getwd()
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(folder, "test", "harness")); err == nil {
			break
		}
	}
	return folder
}()

// Path returns a path inside the repository.
func Path(parts ...string) string { return filepath.Join(append([]string{root}, parts...)...) }

// Require returns a program's path, or fails the test with the command that installs it.
func Require(t testing.TB, program, installCommand string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	require.NoError(t, err, "%s is missing. Install it with: %s", program, installCommand)
	return path
}

var usedAddresses sync.Map

// FreeAddress returns a loopback host:port that is free, and that no other test in this process has been given.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		address := listener.Addr().String()
		require.NoError(t, listener.Close())
		if _, used := usedAddresses.LoadOrStore(address, true); !used {
			return address
		}
	}
}

// Await polls until done returns true, and fails the test after Patience.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	poll := time.NewTicker(20 * time.Millisecond)
	defer poll.Stop()
	for deadline := time.Now().Add(Patience); !done(); <-poll.C {
		require.False(t, time.Now().After(deadline), "gave up waiting for %s", what)
	}
}

// Process is a running program. It is stopped when the test ends, and its output is shown if the test failed.
type Process struct {
	*os.Process
	t       testing.TB
	logPath string
	exited  chan struct{}
	err     error
}

// Start runs a command in the background.
func Start(t testing.TB, command *exec.Cmd) *Process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "output.log"))
	require.NoError(t, err)
	command.Stdout, command.Stderr = log, log
	require.NoError(t, command.Start())
	require.NoError(t, log.Close())
	p := &Process{Process: command.Process, t: t, logPath: log.Name(), exited: make(chan struct{})}
	go func() {
		p.err = command.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		_ = p.Stop()
		if output := p.Log(); t.Failed() {
			t.Logf("%s said:\n%s", filepath.Base(command.Path), output[max(0, len(output)-4000):])
		}
	})
	return p
}

// Log returns what the program has printed so far.
func (p *Process) Log() string {
	output, err := os.ReadFile(p.logPath)
	require.NoError(p.t, err)
	return string(output)
}

// Exited reports whether the program has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// AwaitListening waits until the program accepts connections at address.
func (p *Process) AwaitListening(address string) {
	p.t.Helper()
	Await(p.t, "a listener on "+address, func() bool {
		require.False(p.t, p.Exited(), "the program exited")
		connection, err := net.Dial("tcp", address)
		return err == nil && connection.Close() == nil
	})
}

// Stop asks the program to end, and returns how it did.
func (p *Process) Stop() error {
	_ = p.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.Crash()
	}
	return p.err
}

// Crash ends the program as kill -9 does.
func (p *Process) Crash() {
	_ = p.Kill()
	<-p.exited
}
