package report

import (
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/spend"
)

// The keys here are a public format, of the admin API and of a replay.

// Amounts is what every row of spend ends in.
type Amounts struct {
	CostUSD      float64 `json:"cost_usd"`
	GuessedUSD   float64 `json:"guessed_usd"`
	ModelCalls   int64   `json:"model_calls"`
	InputTokens  int64   `json:"input_tokens"`
	CachedTokens int64   `json:"cached_tokens"`
	OutputTokens int64   `json:"output_tokens"`
}

// NewAmounts returns totals as they are published.
func NewAmounts(t *pricing.Totals) Amounts {
	return Amounts{t.Cost.USD(), t.Guessed.USD(), t.ModelCalls, t.InputTokens, t.CachedTokens, t.OutputTokens}
}

// SpendRow is one day's spend of one service, model and agent.
type SpendRow struct {
	Day     string `json:"day"`
	Service string `json:"service"`
	Model   string `json:"model"`
	Agent   string `json:"agent"`
	Amounts
}

// NewSpendRow returns a row as it is published.
func NewSpendRow(r *spend.Row) SpendRow {
	return SpendRow{r.Day.String(), r.Service, r.Model, r.Agent, NewAmounts(&r.Totals)}
}
