package script

import (
	"hash/maphash"
	"slices"

	"github.com/tidwall/gjson"
)

// The input prices of Claude Opus 5.5 in dollars a million tokens, and the rules of its cache.
const (
	priceInput, priceRead, priceWrite, priceWriteHour = 4, 0.20, 5, 8

	minCached = 512 // tokens
	lookBack  = 20  // positions
	framing   = 5   // tokens around each block
)

// A Meter prices Messages requests as Anthropic's prompt cache does: an entry is written at each
// marker, and a read looks back 20 positions from one. No entry expires.
type Meter struct {
	USD float64

	seed    maphash.Seed
	entries map[uint64]bool
}

// NewMeter returns a Meter with an empty cache.
func NewMeter() *Meter { return &Meter{seed: maphash.MakeSeed(), entries: map[uint64]bool{}} }

// A prefix is a request up to the end of one block.
type prefix struct {
	hash             uint64
	tokens, position int
	marker           gjson.Result
}

func (m *Meter) charge(body []byte) usage {
	prefixes := m.split(gjson.ParseBytes(body))
	var u usage
	for i, end := range prefixes {
		if !end.marker.IsObject() {
			continue
		}
		for _, p := range slices.Backward(prefixes[:i+1]) {
			if end.position-p.position < lookBack && m.entries[p.hash] {
				u.cacheRead = max(u.cacheRead, p.tokens)
			}
		}
	}
	paid := u.cacheRead
	for _, p := range prefixes {
		if !p.marker.IsObject() || p.tokens < minCached {
			continue
		}
		m.entries[p.hash] = true
		fresh := max(p.tokens-paid, 0)
		if paid += fresh; p.marker.Get("ttl").Str == "1h" {
			u.cacheWriteHour += fresh
		} else {
			u.cacheWrite += fresh
		}
	}
	u.input = prefixes[len(prefixes)-1].tokens - paid
	m.USD += (float64(u.input*priceInput+u.cacheWrite*priceWrite+u.cacheWriteHour*priceWriteHour) + float64(u.cacheRead)*priceRead) / 1e6
	return u
}

// split returns the prefixes of a request in the cache's order: tools, system, messages.
func (m *Meter) split(req gjson.Result) (prefixes []prefix) {
	var hash maphash.Hash
	hash.SetSeed(m.seed)
	var at prefix
	var lastKind string
	add := func(role string, content gjson.Result) {
		for _, block := range content.Array() { // a plain string is one text block
			kind, text := block.Get("type").Str, contentOf(block)
			if block.Type == gjson.String {
				kind = "text"
			}
			if kind != lastKind || kind != "tool_use" && kind != "tool_result" { // a run of these is one position
				at.position++
			}
			_, _ = hash.WriteString(role + kind + text)
			at.hash, at.tokens, lastKind = hash.Sum64(), at.tokens+framing+tokensIn(len(text)), kind
			if at.marker = (gjson.Result{}); block.IsObject() {
				at.marker = block.Get("cache_control")
			}
			prefixes = append(prefixes, at)
		}
	}
	add(req.Get("model").Str, req.Get("tools"))
	add("system", req.Get("system"))
	for _, message := range req.Get("messages").ForEach {
		add(message.Get("role").Str, message.Get("content"))
	}
	if marker := req.Get("cache_control"); marker.IsObject() {
		prefixes[len(prefixes)-1].marker = marker
	}
	return prefixes
}

// contentOf returns what the model reads of a block.
func contentOf(block gjson.Result) (text string) {
	if block.Type != gjson.JSON {
		return block.Str
	}
	for key, value := range block.ForEach {
		switch key.Str {
		case "type", "cache_control":
		case "input", "input_schema":
			text += value.Raw
		default:
			text += contentOf(value)
		}
	}
	return text
}
