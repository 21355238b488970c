package harness

import (
	"fmt"
	"time"
)

// NoonZone names a time zone in which a time is about noon, so that no budget's day, week or month ends during a test.
func NoonZone(at time.Time) string { return fmt.Sprintf("Etc/GMT%+d", at.UTC().Hour()-12) }
