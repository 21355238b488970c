package api

import (
	"net/http"
	"slices"

	"github.com/otel-runguard/runguard/internal/blindspot"
)

type blindSpotView struct {
	Service         string   `json:"service"`
	Instrumentation string   `json:"instrumentation"`
	Missing         string   `json:"missing"`
	Spans           int64    `json:"spans"`
	CostUSD         float64  `json:"cost_usd"`
	Share           float64  `json:"share"`
	Detectors       []string `json:"detectors"`
	Cause           string   `json:"cause"`
	Fix             string   `json:"fix"`
	Fixable         bool     `json:"fixable"`
}

type serviceView struct {
	Service       string               `json:"service"`
	Protection    blindspot.Protection `json:"protection"`
	Reason        string               `json:"reason"`
	CostUSD       float64              `json:"cost_usd"`
	UnjudgedUSD   float64              `json:"unjudged_usd"`
	UnjudgedShare float64              `json:"unjudged_share"`
	UnstoppedUSD  float64              `json:"unstopped_usd"`
}

// services returns one service, or with no name all.
func (a Admin) services(name string) []blindspot.Service {
	return slices.DeleteFunc(a.Guard.Services(), func(s blindspot.Service) bool { return name != "" && s.Name != name })
}

func (a Admin) listBlindSpots(w http.ResponseWriter, r *http.Request) {
	spots, services := []blindSpotView{}, []serviceView{}
	for _, s := range a.services(r.URL.Query().Get("service")) {
		services = append(services, serviceView{
			s.Name, s.Protection, s.Reason, s.Cost.USD(), s.Unjudged.USD(), blindspot.Share(s.Unjudged, s.Cost), s.AfterOpening.USD(),
		})
		for _, spot := range s.Spots {
			spots = append(spots, blindSpotView{
				spot.Service, spot.Instrumentation, spot.Missing, spot.Spans, spot.Cost.USD(), spot.Share, spot.Detectors, spot.Cause, spot.Fix, spot.Fixable,
			})
		}
	}
	writeJSON(w, http.StatusOK, map[string]any{"blind_spots": spots, "services": services})
}
