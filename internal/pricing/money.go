// Package pricing turns token usage into dollars.
package pricing

import "math"

// Nanos is money in nano-dollars. Integers add up the same in any order.
type Nanos int64

const nanosPerUSD = 1e9

// FromUSD rounds a finite dollar amount to the nearest nano-dollar.
func FromUSD(usd float64) Nanos { return Nanos(math.Round(usd * nanosPerUSD)) }

// USD returns the amount in dollars.
func (n Nanos) USD() float64 { return float64(n) / nanosPerUSD }

// Times scales the cost of a call, within what one may cost.
func (n Nanos) Times(factor float64) Nanos {
	return Nanos(math.Round(min(float64(n)*factor, float64(maxCallCost))))
}

// Usage is the tokens of one call. Input includes CacheRead and CacheWrite, and
// Output includes reasoning tokens.
type Usage struct {
	Input, Output, CacheRead, CacheWrite int64
	// CacheWriteHour is the part of CacheWrite that is kept for an hour.
	CacheWriteHour int64
}

// Extras is what a call is billed for beyond its text. Few calls have any.
type Extras struct {
	// Audio, Image and Video are parts of the call's Usage.
	Audio, Image, Video Media
	// CacheWriteHalfDay is the part of Usage.CacheWrite that OpenAI keeps for 12 hours.
	CacheWriteHalfDay int64
	// WebSearches and FileSearches are those that the provider ran itself.
	WebSearches, FileSearches int64
	// Steps are billed on top of the call's Usage.
	Steps []Step
}

// IsZero reports whether there is nothing to bill.
func (e *Extras) IsZero() bool {
	return e.Audio == Media{} && e.Image == Media{} && e.Video == Media{} &&
		e.CacheWriteHalfDay|e.WebSearches|e.FileSearches == 0 && len(e.Steps) == 0
}

// Media is the tokens of one medium. Input includes CacheRead.
type Media struct{ Input, Output, CacheRead int64 }

// Step is a request that the provider made in the course of a call, such as a compaction or a question to an advisor.
type Step struct {
	// Model is empty if it is the call's own.
	Model string
	Usage Usage
}

// Source says where a call's cost came from.
type Source uint8

// The sources. Their numbers are stored.
const (
	Configured Source = iota
	Reported
	BuiltIn
	Fallback
	// Estimated is for a call that did not say what it used. A Pricer never gives it.
	Estimated
	// Family is the price of the newest model with a name like this one's.
	Family
	// Sources is how many there are.
	Sources
)

// Guessed reports whether a cost may be far from the bill.
func (s Source) Guessed() bool { return s >= Fallback }

// String returns the value of the source metric label.
func (s Source) String() string {
	return [...]string{"configured", "reported", "built_in", "fallback", "estimated", "family"}[s]
}

// Call is what is known of a model call when it is priced.
type Call struct {
	Provider, Model string
	// Alias is a gateway's own name for the model. Only the user's prices know it.
	Alias string
	// Mode is how the call was served, such as batch, flex, priority or fast. The
	// standard price holds unless the table has one for that mode.
	Mode  string
	Usage Usage
	// Extras is nil if there are none.
	Extras *Extras
	// Server is where the call went, if that is known.
	Server Server
	// Regional is set when the provider says that it kept the call within one region.
	Regional bool
	// Free is set when a gateway answered from its own cache.
	Free bool
	// Reported is the span's own cost, or zero when it gives none.
	Reported Nanos
	// At is the call's end in Unix nanoseconds: some prices depend on the date or hour.
	At int64
}
