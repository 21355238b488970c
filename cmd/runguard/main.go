// Command runguard runs RunGuard's engine outside a collector.
package main

import (
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/otel-runguard/runguard/internal/report"
)

// version is the release. The builder configs and both clients give the same one.
const version = "0.3.0"

// status is an exit status. The numbers are public.
type status int

const (
	statusOK status = iota
	statusTripped
	statusFailed
	statusUnreadable
	statusNoGenAI
)

// memoryLimit makes the garbage collector work harder before the process passes 300 MB.
const memoryLimit = 230 << 20

func main() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memoryLimit)
	}
	os.Exit(int(run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)))
}

func run(arguments []string, stdin io.Reader, stdout, stderr io.Writer) status {
	outcome := statusOK
	root := &cobra.Command{
		Use:           "runguard",
		Short:         "Find runaway AI agents in OpenTelemetry traces",
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(replayCommand(&outcome))
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, command.CommandPath())
	})
	root.SetArgs(arguments)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	if err := root.Execute(); err != nil {
		fmt.Fprint(stderr, "runguard: ")
		for line := range strings.Lines(err.Error()) {
			fmt.Fprintln(stderr, report.Printable(strings.TrimSpace(line)))
		}
		return statusFailed
	}
	return outcome
}

func tell(stderr io.Writer, message string) {
	fmt.Fprintln(stderr, "runguard:", report.Printable(message))
}
