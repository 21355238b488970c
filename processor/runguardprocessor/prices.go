package runguardprocessor

import (
	"cmp"

	"go.uber.org/zap"

	"github.com/otel-runguard/runguard/internal/pricing"
)

func (e *engine) logGuess(guess pricing.Guess) {
	e.settings.Logger.Warn("A model has no price, so RunGuard guesses; correct this entry and add it to pricing.models, or set a newer pricing.table",
		zap.String("model", guess.Model), zap.String("priced_as", cmp.Or(guess.Like, "the fallback")), zap.String("entry", guess.Entry))
}

// warnOfOldPrices is for a table that an upgrade has overtaken.
func (e *engine) warnOfOldPrices() {
	if date := e.guard.PricesDate(); date < pricing.TableDate() {
		e.settings.Logger.Warn("pricing.table is older than the built-in prices; remove the setting, or generate the file again",
			zap.String("table_of", date), zap.String("built_in_of", pricing.TableDate()))
	}
}
