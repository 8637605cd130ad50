package dolgo

import (
	"encoding/json"
	"fmt"
)

// Usage counts tokens. The three input counts do not overlap.
type Usage struct {
	Input      int `json:"input"`
	CacheRead  int `json:"cache_read"`
	CacheWrite int `json:"cache_write"`
	Output     int `json:"output"`
}

// Prompt is the size of the input, cached or not.
func (u Usage) Prompt() int { return u.Input + u.CacheRead + u.CacheWrite }

// Total is input plus output.
func (u Usage) Total() int { return u.Prompt() + u.Output }

// Add returns the sum of u and v.
func (u Usage) Add(v Usage) Usage {
	return Usage{u.Input + v.Input, u.CacheRead + v.CacheRead, u.CacheWrite + v.CacheWrite, u.Output + v.Output}
}

// Cost is an amount of US dollars, or unknown. In JSON it is a number or null.
type Cost struct {
	USD     float64
	Unknown bool
}

// Add returns the sum of c and d, which is unknown if either is.
func (c Cost) Add(d Cost) Cost { return Cost{c.USD + d.USD, c.Unknown || d.Unknown} }

// String gives "$0.0153" or "unknown".
func (c Cost) String() string {
	if c.Unknown {
		return "unknown"
	}
	return fmt.Sprintf("$%.4f", c.USD)
}

// MarshalJSON implements [json.Marshaler].
func (c Cost) MarshalJSON() ([]byte, error) {
	if c.Unknown {
		return []byte("null"), nil
	}
	return json.Marshal(c.USD)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (c *Cost) UnmarshalJSON(data []byte) error {
	*c = Cost{Unknown: string(data) == "null"}
	return json.Unmarshal(data, &c.USD)
}

// Price is what a model charges, in US dollars per million tokens.
type Price struct {
	Input      float64 `json:"input"`
	Output     float64 `json:"output"`
	CacheRead  float64 `json:"cache_read"`
	CacheWrite float64 `json:"cache_write"`
	// Long is the price of a whole request whose prompt is larger than LongAbove tokens.
	Long      *Price `json:"long,omitempty"`
	LongAbove int    `json:"long_above,omitempty"`
}

// Of prices one request. A nil Price gives an unknown cost.
func (p *Price) Of(u Usage) Cost {
	if p == nil {
		return Cost{Unknown: true}
	}
	if p.Long != nil && u.Prompt() > p.LongAbove {
		p = p.Long
	}
	return Cost{USD: (float64(u.Input)*p.Input + float64(u.CacheRead)*p.CacheRead +
		float64(u.CacheWrite)*p.CacheWrite + float64(u.Output)*p.Output) / 1e6}
}

// Spend is what some work took, failed attempts, summaries and subagents included.
type Spend struct {
	Turns int   `json:"turns"`
	Cost  Cost  `json:"cost_usd"`
	Usage Usage `json:"usage"`
}

// Add returns the sum of s and t.
func (s Spend) Add(t Spend) Spend {
	return Spend{s.Turns + t.Turns, s.Cost.Add(t.Cost), s.Usage.Add(t.Usage)}
}
