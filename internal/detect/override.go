package detect

import (
	"math"
	"strconv"
)

// Settings is part of a config, by the keys that a user writes.
type Settings = map[string]any

// Sparing returns the narrowest change to c under which a trip would not have come: one limit of one
// detector, for one tool if it can be. It is nil if c does not give that trip, or no setting would spare it.
// furthest is how far the pattern went on in the unit of f.Observed, or zero if that is not known.
func (c *Config) Sparing(f *Finding, action Action, furthest float64) Settings {
	rule := RuleOf(f.Detector)
	if rule == nil || rule.raise == nil || !c.Stands(f, action) {
		return nil
	}
	// A session that was stopped does not show how far it would have gone, so the limit leaves room.
	settings := rule.raise(f, max(2*f.Observed, math.Nextafter(furthest, math.Inf(1))))
	switch {
	case settings != nil:
	case action == Alert:
		settings = Settings{"action": string(Ignore)}
	default:
		settings = Settings{"action": string(Alert)}
	}
	return Settings{string(f.Detector): settings}
}

// countOf returns the setting of a count, or nil if it cannot be that high.
func countOf(key string, count float64, most int) Settings {
	if count > float64(most) {
		return nil
	}
	return Settings{key: int(math.Ceil(count))}
}

// amountOf returns the setting of an amount, rounded up to two digits, or nil if it cannot be that high.
func amountOf(key string, amount, most float64) Settings {
	step := math.Pow(10, math.Floor(math.Log10(amount))-1)
	// Printing it takes away the error of the multiplication.
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat((math.Floor(amount/step)+1)*step, 'g', 3, 64), 64)
	if rounded > most {
		return nil
	}
	return Settings{key: rounded}
}
