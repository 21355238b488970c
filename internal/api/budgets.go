package api

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/pricing"
)

type balanceView struct {
	Name string `json:"name"`
	Key  string `json:"key"`
	// Unattributed marks the calls that lack one of the budget's attributes.
	Unattributed bool      `json:"unattributed,omitempty"`
	PeriodStart  time.Time `json:"period_start"`
	PeriodEnd    time.Time `json:"period_end"`
	SpentUSD     float64   `json:"spent_usd"`
	// LimitUSD is nil if there is none.
	LimitUSD     *float64     `json:"limit_usd"`
	Raised       bool         `json:"raised,omitempty"`
	Level        budget.Level `json:"level"`
	ModelCalls   int64        `json:"model_calls"`
	InputTokens  int64        `json:"input_tokens"`
	OutputTokens int64        `json:"output_tokens"`
	Models       []modelView  `json:"models"`
	// Note is set if a raise may not do what was meant.
	Note string `json:"note,omitempty"`
}

func (a Admin) balanceView(b *budget.Balance) balanceView {
	view := balanceView{
		Name: b.Name, Key: b.Key, Unattributed: b.Unattributed(), Raised: b.Raised, Level: b.Level,
		PeriodStart: utc(b.Start).In(b.Budget.Zone()), PeriodEnd: utc(b.End).In(b.Budget.Zone()), SpentUSD: b.Totals.Cost.USD(),
		ModelCalls: b.Totals.ModelCalls, InputTokens: b.Totals.InputTokens, OutputTokens: b.Totals.OutputTokens,
		Models: viewAll(a.Guard.ModelsOfKey(b.ID), newModelView),
	}
	if b.Limit > 0 {
		view.LimitUSD = new(b.Limit.USD())
	}
	return view
}

type balancePage struct {
	Budgets []balanceView `json:"budgets"`
	paging
}

// balanceFilter reads name, key, search and period, which is current, all, or a time within one.
func (a Admin) balanceFilter(r *pageRequest) (passes func(*budget.Balance) bool, err error) {
	if name := r.Get("name"); name != "" && a.Guard.Budgets().Named(name) == nil {
		return nil, fmt.Errorf("there is no budget named %q", name)
	}
	at, period := a.Guard.Now(), cmp.Or(r.Get("period"), "current")
	if period != "current" && period != "all" {
		if at, err = time.Parse(time.RFC3339, period); err != nil {
			return nil, fmt.Errorf("period must be current, all or a time such as 2026-03-01T12:00:00Z, not %q", period)
		}
	}
	return func(b *budget.Balance) bool {
		return r.lets("name", b.Name) && (period == "all" || b.Has(at.UnixNano())) && strings.Contains(b.Key, r.Get("search")) &&
			(!r.Has("key") || b.Key == b.Budget.Spell(r.Get("key")))
	}, nil
}

func (a Admin) listBudgets(orders *pager[budget.ID]) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request, err := parsePage(r.URL.RawQuery, []string{"spent", "key"}, "name", "key", "search", "period")
		var passes func(*budget.Balance) bool
		if err == nil {
			passes, err = a.balanceFilter(request)
		}
		if err != nil {
			WriteError(w, http.StatusBadRequest, err.Error())
			return
		}
		ids, more := orders.page(request, func(yield func(position, budget.ID) bool) {
			for b := range a.Guard.Balances() {
				if !passes(&b) {
					continue
				}
				at := position{ID: b.Key, Scope: fmt.Sprintf("%s/%020d", b.Name, b.Start)}
				if request.sort == "spent" {
					at.Value = int64(b.Totals.Cost)
				}
				if !yield(at, b.ID) {
					return
				}
			}
		})
		page := balancePage{[]balanceView{}, more}
		for _, id := range ids {
			if b, kept := a.Guard.Balance(id); kept {
				page.Budgets = append(page.Budgets, a.balanceView(&b))
			}
		}
		writeJSON(w, http.StatusOK, page)
	}
}

func (a Admin) raise(w http.ResponseWriter, r *http.Request) {
	var order struct {
		Name     string  `json:"name"`
		Key      string  `json:"key"`
		LimitUSD float64 `json:"limit_usd"`
	}
	if err := readOrder(w, r, &order, `{"name": "daily", "key": "acme", "limit_usd": 50}`); err != nil {
		writeBodyError(w, err)
		return
	}
	switch balance, err := a.Guard.Raise(order.Name, order.Key, order.LimitUSD); {
	case errors.Is(err, guard.ErrNoBudget):
		WriteError(w, http.StatusNotFound, err.Error())
	case err != nil:
		WriteError(w, http.StatusBadRequest, err.Error())
	default:
		a.logAction(r, "raise", zap.String("budget", balance.Name), zap.String("key", balance.Key), zap.Float64("limit_usd", order.LimitUSD))
		view := a.balanceView(&balance)
		view.Note = raiseNote(&balance)
		writeJSON(w, http.StatusOK, view)
	}
}

func raiseNote(b *budget.Balance) string {
	switch {
	case b.Level == budget.Spent:
		return "The key has spent " + detect.Dollars(b.Totals.Cost.USD()) + ", so it is still at its limit."
	case b.Totals == pricing.Totals{}:
		return "The key has spent nothing in this period, so check its spelling."
	}
	return ""
}
