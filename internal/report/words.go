package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/otel-runguard/runguard/internal/pricing"
)

const zeroWidthNonJoiner, zeroWidthJoiner = '\u200c', '\u200d'

// Printable spells out the characters that would steer a terminal or reorder the text around them.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		// Several scripts, and emoji, are written with the joiners.
		if unicode.IsGraphic(r) || r == zeroWidthJoiner || r == zeroWidthNonJoiner {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// usd gives amounts under ten cents more places, since a model call often costs less than one.
func usd(cost pricing.Nanos) string {
	switch dollars := cost.USD(); {
	case cost > 0 && dollars < 0.00005:
		return "<$0.0001"
	case cost > 0 && dollars < 0.09995:
		return fmt.Sprintf("$%.4f", dollars)
	default:
		return "$" + humanize.FormatFloat("#,###.##", dollars)
	}
}

func count(n int64) string { return humanize.Comma(n) }

func plural(n int64, noun string) string {
	return count(n) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}

func fromNanos(unix int64) time.Time { return time.Unix(0, unix).UTC() }

func when(t time.Time) string { return t.UTC().Format(time.DateTime) }

// percent gives a part of a whole that is not zero.
func percent(part, whole pricing.Nanos) string {
	share := 100 * float64(part) / float64(whole)
	if part > 0 && share < 1 {
		return "under 1%"
	}
	return fmt.Sprintf("%.0f%%", share)
}

// brief rounds a duration to what a person would say.
func brief(d time.Duration) string {
	switch {
	case d >= time.Minute:
		d = d.Round(time.Second)
	case d >= time.Second:
		d = d.Round(100 * time.Millisecond)
	case d >= time.Millisecond:
		d = d.Round(time.Millisecond)
	default:
		d = d.Round(time.Microsecond)
	}
	return d.String()
}
