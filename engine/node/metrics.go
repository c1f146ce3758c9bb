package node

import (
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/flowctl"
	"github.com/penstock/penstock/wire"
)

type metrics struct {
	registry                *prometheus.Registry
	sessions, targets, rows *prometheus.CounterVec

	mu    sync.Mutex
	links map[*wire.Link]bool
	// traffic is that of the sessions that have ended: sent, and received.
	traffic [2]int64
}

func newMetrics(memory *flowctl.Budget) *metrics {
	m := &metrics{registry: prometheus.NewRegistry(), links: map[*wire.Link]bool{}}
	m.registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector())
	add := promauto.With(m.registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m.sessions = counter("penstock_sessions_total", "Sessions that have ended.", "kind", "outcome")
	m.targets = counter("penstock_loads_total", "Loads into an exposed name that have ended.", "name", "outcome")
	m.rows = counter("penstock_published_rows_total", "Rows published to an exposed name.", "name")
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "penstock_memory_reserved_bytes", Help: "The part of --memory that sessions hold."},
		func() float64 { return float64(memory.Size() - memory.Free()) })
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "penstock_sessions", Help: "Sessions under way."}, func() float64 {
		m.mu.Lock()
		defer m.mu.Unlock()
		return float64(len(m.links))
	})
	for i, direction := range []string{"sent", "received"} {
		add.NewCounterFunc(prometheus.CounterOpts{
			Name: "penstock_link_bytes_total", Help: "Bytes on the links of callers.", ConstLabels: prometheus.Labels{"direction": direction},
		}, func() float64 { return float64(m.allTraffic()[i]) })
	}
	return m
}

func (m *metrics) allTraffic() [2]int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	total := m.traffic
	for link := range m.links {
		sent, received := link.Traffic()
		total = [2]int64{total[0] + sent, total[1] + received}
	}
	return total
}

func outcome(ok bool) string { return map[bool]string{true: "ok", false: "failed"}[ok] }

// begin counts a session, and returns what to call when it has ended.
func (m *metrics) begin(link *wire.Link) func(kind string, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.links[link] = true
	return func(kind string, err error) {
		m.sessions.WithLabelValues(kind, outcome(err == nil)).Inc()
		m.mu.Lock()
		defer m.mu.Unlock()
		sent, received := link.Traffic()
		m.traffic = [2]int64{m.traffic[0] + sent, m.traffic[1] + received}
		delete(m.links, link)
	}
}

func (m *metrics) loaded(name string, status connectors.Status) {
	m.targets.WithLabelValues(name, outcome(status.Failure == nil)).Inc()
	for _, table := range status.Tables {
		if status.Published && !table.Receipt {
			m.rows.WithLabelValues(name).Add(float64(table.Rows))
		}
	}
}

// Metrics serves the node's figures to Prometheus.
func (n *Node) Metrics() http.Handler {
	return promhttp.HandlerFor(n.metrics.registry, promhttp.HandlerOpts{})
}
