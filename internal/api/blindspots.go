package api

import (
	"net/http"
	"slices"

	"github.com/otel-runguard/runguard/internal/blindspot"
)

type blindSpotView struct {
	Service   string   `json:"service"`
	Missing   string   `json:"missing"`
	Spans     int64    `json:"spans"`
	Detectors []string `json:"detectors"`
	Cause     string   `json:"cause"`
	Fix       string   `json:"fix"`
}

// blindSpots returns those of one service, or with no name of all.
func (a Admin) blindSpots(service string) []blindspot.Spot {
	return slices.DeleteFunc(a.Guard.BlindSpots(), func(s blindspot.Spot) bool { return service != "" && s.Service != service })
}

func (a Admin) listBlindSpots(w http.ResponseWriter, r *http.Request) {
	views := []blindSpotView{}
	for _, spot := range a.blindSpots(r.URL.Query().Get("service")) {
		views = append(views, blindSpotView{spot.Service, spot.Missing, spot.Spans, spot.Detectors, spot.Cause, spot.Fix})
	}
	writeJSON(w, http.StatusOK, map[string]any{"blind_spots": views})
}
