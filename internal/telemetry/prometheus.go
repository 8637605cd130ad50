package telemetry

import (
	"bytes"
	"fmt"
	"math"
	"net/http"
	"runtime"
	"runtime/metrics"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
)

// Metrics returns the handler for /metrics. Names are those that OpenTelemetry's own Prometheus
// exporter would give.
func (t *Telemetry) Metrics() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var collected metricdata.ResourceMetrics
		if err := t.reader.Collect(r.Context(), &collected); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		var page bytes.Buffer
		for _, scope := range collected.ScopeMetrics {
			for _, m := range scope.Metrics {
				writeMetric(&page, m)
			}
		}
		heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		metrics.Read(heap)
		writeGauge(&page, "go_goroutines", "Goroutines that exist.", uint64(runtime.NumGoroutine()))
		writeGauge(&page, "go_memstats_heap_alloc_bytes", "Bytes of heap objects.", heap[0].Value.Uint64())
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_, _ = page.WriteTo(w) // nobody is left to tell
	})
}

func writeHeader(page *bytes.Buffer, name, help, kind string) {
	fmt.Fprintf(page, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
}

func writeGauge(page *bytes.Buffer, name, help string, value uint64) {
	writeHeader(page, name, help, "gauge")
	fmt.Fprintln(page, name, value)
}

func underscored(name string) string { return strings.ReplaceAll(name, ".", "_") }

func writeMetric(page *bytes.Buffer, m metricdata.Metrics) {
	name := underscored(m.Name)
	if m.Unit == "s" {
		name += "_seconds"
	}
	switch data := m.Data.(type) {
	case metricdata.Sum[int64]:
		writeSum(page, name, m.Description, data)
	case metricdata.Sum[float64]:
		writeSum(page, name, m.Description, data)
	case metricdata.Histogram[int64]:
		writeHistogram(page, name, m.Description, data)
	case metricdata.Histogram[float64]:
		writeHistogram(page, name, m.Description, data)
	}
}

func writeSum[N int64 | float64](page *bytes.Buffer, name, help string, sum metricdata.Sum[N]) {
	kind := "gauge"
	if sum.IsMonotonic {
		name, kind = name+"_total", "counter"
	}
	writeHeader(page, name, help, kind)
	for _, point := range sum.DataPoints {
		fmt.Fprintln(page, name+labels(point.Attributes), point.Value)
	}
}

func writeHistogram[N int64 | float64](page *bytes.Buffer, name, help string, histogram metricdata.Histogram[N]) {
	writeHeader(page, name, help, "histogram")
	for _, point := range histogram.DataPoints {
		var below uint64
		for i, count := range point.BucketCounts {
			bound := math.Inf(1)
			if i < len(point.Bounds) {
				bound = point.Bounds[i]
			}
			below += count
			fmt.Fprintln(page, name+"_bucket"+labels(point.Attributes, fmt.Sprintf(`le="%v"`, bound)), below)
		}
		fmt.Fprintln(page, name+"_sum"+labels(point.Attributes), point.Sum)
		fmt.Fprintln(page, name+"_count"+labels(point.Attributes), point.Count)
	}
}

func labels(set attribute.Set, more ...string) string {
	var pairs []string
	for _, label := range set.ToSlice() {
		value := strings.ToValidUTF8(fmt.Sprint(label.Value.AsInterface()), "\uFFFD")
		value = strings.ReplaceAll(strings.ReplaceAll(strings.ReplaceAll(value, `\`, `\\`), `"`, `\"`), "\n", `\n`)
		pairs = append(pairs, underscored(string(label.Key))+`="`+value+`"`)
	}
	if pairs = append(pairs, more...); len(pairs) == 0 {
		return ""
	}
	return "{" + strings.Join(pairs, ",") + "}"
}
