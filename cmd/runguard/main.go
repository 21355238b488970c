// Command runguard runs RunGuard's engine outside a collector.
package main

import (
	"os"

	"github.com/spf13/cobra"
)

func main() {
	root := &cobra.Command{Use: "runguard", Short: "Find runaway AI agents in OpenTelemetry traces"}
	if root.Execute() != nil {
		os.Exit(2)
	}
}
