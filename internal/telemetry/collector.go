package telemetry

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A collector is where one signal, traces or metrics, is sent.
type collector struct {
	url     *url.URL
	header  http.Header
	timeout time.Duration
	json    bool
	gzip    bool
	client  *http.Client
}

const otlpPrefix = "OTEL_EXPORTER_OTLP_"

// newCollector reads the variables for "TRACES" or "METRICS". It returns nil if they ask for nothing.
func newCollector(signal string) (c *collector, err error) {
	setting := func(name string) string {
		return cmp.Or(os.Getenv(otlpPrefix+signal+"_"+name), os.Getenv(otlpPrefix+name))
	}
	exporters := strings.Fields(strings.ReplaceAll(os.Getenv("OTEL_"+signal+"_EXPORTER"), ",", " "))
	if asked := slices.Contains(exporters, "otlp") || len(exporters) == 0 && setting("ENDPOINT") != ""; !asked || enabled("OTEL_SDK_DISABLED") {
		return nil, nil
	}

	c = &collector{gzip: setting("COMPRESSION") == "gzip"}
	base := strings.TrimSuffix(cmp.Or(os.Getenv(otlpPrefix+"ENDPOINT"), "http://localhost:4318"), "/")
	c.url, err = url.Parse(cmp.Or(os.Getenv(otlpPrefix+signal+"_ENDPOINT"), base+"/v1/"+strings.ToLower(signal)))
	if err != nil || c.url.Host == "" || c.url.Scheme != "http" && c.url.Scheme != "https" {
		return nil, fmt.Errorf("%sENDPOINT must be a URL such as http://localhost:4318", otlpPrefix)
	}
	protocol := cmp.Or(setting("PROTOCOL"), "http/protobuf")
	if c.json = protocol == "http/json"; !c.json && protocol != "http/protobuf" {
		return nil, fmt.Errorf("%sPROTOCOL is %q; use http/protobuf or http/json, which collectors take on port 4318", otlpPrefix, protocol)
	}
	millis, err := strconv.Atoi(cmp.Or(setting("TIMEOUT"), "10000"))
	if c.timeout = time.Duration(millis) * time.Millisecond; err != nil || millis <= 0 {
		return nil, fmt.Errorf("%sTIMEOUT must be a number of milliseconds", otlpPrefix)
	}
	if c.header, err = parseHeaders(setting("HEADERS")); err != nil {
		return nil, err
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true}
	transport.TLSClientConfig, err = loadTLS(setting("CERTIFICATE"), setting("CLIENT_CERTIFICATE"), setting("CLIENT_KEY"))
	c.client = &http.Client{Transport: transport}
	return c, err
}

func parseHeaders(list string) (http.Header, error) {
	header := http.Header{}
	for pair := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		name, escaped, whole := strings.Cut(pair, "=")
		value, err := url.PathUnescape(escaped)
		if !whole || err != nil { // it may hold a key, so it is not quoted
			return nil, fmt.Errorf("%sHEADERS must look like name=value,name=value", otlpPrefix)
		}
		header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	return header, nil
}

func loadTLS(authorityFile, certificateFile, keyFile string) (*tls.Config, error) {
	config := new(tls.Config)
	if authorityFile != "" {
		pem, err := os.ReadFile(authorityFile)
		if err != nil {
			return nil, fmt.Errorf("%sCERTIFICATE: %w", otlpPrefix, err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%sCERTIFICATE: %s holds no PEM certificate", otlpPrefix, authorityFile)
		}
	}
	if certificateFile != "" {
		pair, err := tls.LoadX509KeyPair(certificateFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("%sCLIENT_CERTIFICATE: %w", otlpPrefix, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// send posts a request, and again while the collector is away or busy and there is time.
func (c *collector) send(ctx context.Context, request message) error {
	header := c.header.Clone()
	var body []byte
	if c.json {
		body = request.json(nil)
		header.Set("Content-Type", "application/json")
	} else {
		body = request.marshal()
		header.Set("Content-Type", "application/x-protobuf")
	}
	if c.gzip {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, _ = packer.Write(body) // a buffer takes all
		_ = packer.Close()
		body = packed.Bytes()
		header.Set("Content-Encoding", "gzip")
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	for wait := 250 * time.Millisecond; ; wait *= 2 {
		retry, asked, err := c.post(ctx, header, body)
		if !retry {
			return err
		}
		select {
		case <-time.After(max(wait, asked)):
		case <-ctx.Done():
			return err
		}
	}
}

func (c *collector) post(ctx context.Context, header http.Header, body []byte) (retry bool, after time.Duration, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url.String(), bytes.NewReader(body))
	if err != nil {
		return false, 0, err
	}
	request.Header = header
	response, err := c.client.Do(request)
	if err != nil {
		return true, 0, err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // so that the connection can be used again
	if response.StatusCode < http.StatusMultipleChoices {
		return false, 0, nil
	}
	busy := []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return slices.Contains(busy, response.StatusCode), time.Duration(seconds) * time.Second,
		fmt.Errorf("%s answered %s", c.url.Redacted(), response.Status)
}

func (c *collector) Shutdown(context.Context) error {
	c.client.CloseIdleConnections()
	return nil
}
