package telemetry

// This file maps the SDK's data onto the messages of opentelemetry-proto, version 1.

import (
	"context"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// exportRequest wraps spans or metrics, as kind says, with their resource and scope.
func exportRequest(kind string, service *resource.Resource, items repeated) message {
	scope := message{{1, "scope", message{{1, "name", str(scopeName)}}}, {2, strings.ToLower(kind), items}}
	return message{{1, "resource" + kind, repeated{message{
		{1, "resource", message{attributes(1, service.Attributes())}},
		{2, "scope" + kind, repeated{scope}},
	}}}}
}

func attributes(number uint64, list []attribute.KeyValue) field {
	return field{number, "attributes", each(list, func(kv attribute.KeyValue) message {
		return message{{1, "key", str(kv.Key)}, {2, "value", anyValue(kv.Value)}}
	})}
}

// anyValue covers the types that this package records.
func anyValue(v attribute.Value) message {
	switch v.Type() {
	case attribute.INT64:
		return message{{3, "intValue", integer(v.AsInt64())}}
	case attribute.FLOAT64:
		return message{{4, "doubleValue", double(v.AsFloat64())}}
	case attribute.STRINGSLICE:
		values := each(v.AsStringSlice(), func(s string) message { return anyValue(attribute.StringValue(s)) })
		return message{{5, "arrayValue", message{{1, "values", values}}}}
	}
	return message{{1, "stringValue", str(v.AsString())}}
}

func nanos(t time.Time) fixed { return fixed(t.UnixNano()) }

type spanExporter struct{ *collector }

func (e spanExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	if len(spans) == 0 {
		return nil
	}
	return e.send(ctx, exportRequest("Spans", spans[0].Resource(), each(spans, spanMessage)))
}

func spanMessage(span sdktrace.ReadOnlySpan) message {
	traceID, spanID, parentID := span.SpanContext().TraceID(), span.SpanContext().SpanID(), span.Parent().SpanID()
	m := message{
		{1, "traceId", id(traceID[:])}, {2, "spanId", id(spanID[:])},
		{5, "name", str(span.Name())}, {6, "kind", enum(span.SpanKind())},
		{7, "startTimeUnixNano", nanos(span.StartTime())}, {8, "endTimeUnixNano", nanos(span.EndTime())},
		attributes(9, span.Attributes()),
	}
	if parentID.IsValid() {
		m = append(m, field{4, "parentSpanId", id(parentID[:])})
	}
	if status := span.Status(); status.Code == codes.Error {
		const statusError = 2
		m = append(m, field{15, "status", message{{2, "message", str(status.Description)}, {3, "code", enum(statusError)}}})
	}
	return m
}

type metricExporter struct{ *collector }

func (metricExporter) Temporality(kind sdkmetric.InstrumentKind) metricdata.Temporality {
	preference := strings.ToLower(os.Getenv("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE"))
	if (preference == "delta" || preference == "lowmemory") && kind != sdkmetric.InstrumentKindUpDownCounter {
		return metricdata.DeltaTemporality
	}
	return metricdata.CumulativeTemporality
}

func (metricExporter) Aggregation(kind sdkmetric.InstrumentKind) sdkmetric.Aggregation {
	return sdkmetric.DefaultAggregationSelector(kind)
}

func (metricExporter) ForceFlush(context.Context) error { return nil }

func (e metricExporter) Export(ctx context.Context, collected *metricdata.ResourceMetrics) error {
	var items repeated
	for _, scope := range collected.ScopeMetrics {
		items = append(items, each(scope.Metrics, metricMessage)...)
	}
	if len(items) == 0 {
		return nil
	}
	return e.send(ctx, exportRequest("Metrics", collected.Resource, items))
}

func metricMessage(m metricdata.Metrics) message {
	about := message{{1, "name", str(m.Name)}, {2, "description", str(m.Description)}, {3, "unit", str(m.Unit)}}
	switch data := m.Data.(type) {
	case metricdata.Sum[int64]:
		return append(about, sumField(data))
	case metricdata.Sum[float64]:
		return append(about, sumField(data))
	case metricdata.Histogram[int64]:
		return append(about, histogramField(data))
	case metricdata.Histogram[float64]:
		return append(about, histogramField(data))
	}
	return about
}

func temporality(t metricdata.Temporality) field {
	const delta, cumulative = 1, 2
	if t == metricdata.DeltaTemporality {
		return field{2, "aggregationTemporality", enum(delta)}
	}
	return field{2, "aggregationTemporality", enum(cumulative)}
}

func sumField[N int64 | float64](sum metricdata.Sum[N]) field {
	points := each(sum.DataPoints, func(p metricdata.DataPoint[N]) message {
		return message{
			{2, "startTimeUnixNano", nanos(p.StartTime)}, {3, "timeUnixNano", nanos(p.Time)},
			{4, "asDouble", double(p.Value)}, attributes(7, p.Attributes.ToSlice()),
		}
	})
	return field{7, "sum", message{{1, "dataPoints", points}, temporality(sum.Temporality), {3, "isMonotonic", boolean(sum.IsMonotonic)}}}
}

func histogramField[N int64 | float64](histogram metricdata.Histogram[N]) field {
	points := each(histogram.DataPoints, func(p metricdata.HistogramDataPoint[N]) message {
		return message{
			{2, "startTimeUnixNano", nanos(p.StartTime)}, {3, "timeUnixNano", nanos(p.Time)},
			{4, "count", fixed(p.Count)}, {5, "sum", double(p.Sum)},
			{6, "bucketCounts", each(p.BucketCounts, func(n uint64) fixed { return fixed(n) })},
			{7, "explicitBounds", each(p.Bounds, func(bound float64) double { return double(bound) })},
			attributes(9, p.Attributes.ToSlice()),
		}
	})
	return field{9, "histogram", message{{1, "dataPoints", points}, temporality(histogram.Temporality)}}
}
