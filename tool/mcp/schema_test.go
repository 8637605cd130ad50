package mcp

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"pgregory.net/rapid"
)

var adaptations = map[string]string{
	`null`: `{"properties":{},"type":"object"}`,
	`{"$schema":"http://json-schema.org/draft-04/schema#","properties":{"n":{"type":"integer","nullable":true,"minimum":0,"exclusiveMinimum":true,"required":true,"x-unit":"m"}}}`: `{"properties":{"n":{"minimum":0,"type":["integer","null"]}},"type":"object"}`,
	`{"properties":{"nullable":{"type":"array"},"pair":{"type":"array","items":[{"type":"any"}]}},"additionalProperties":false}`:                                                   `{"additionalProperties":false,"properties":{"nullable":{"items":{},"type":"array"},"pair":{"items":{},"prefixItems":[{}],"type":"array"}},"type":"object"}`,
	`{"properties":{"p":{"pattern":"^(?!a)"}}}`: `{"properties":{"p":{"description":"Must match ^(?!a)"}},"type":"object"}`,
	`{"$ref":"#/definitions/T","definitions":{"T":{"properties":{"next":{"$ref":"#/definitions/T"}},"required":["next"]}}}`:                       `{"$defs":{"T":{"properties":{"next":{"$ref":"#/$defs/T"}},"required":["next"]}},"properties":{"next":{"$ref":"#/$defs/T"}},"required":["next"],"type":"object"}`,
	`{"oneOf":[{"properties":{"op":{"const":"a"},"x":{}},"required":["op","x"]},{"properties":{"op":{"const":"b"}},"required":["op"]}],"not":{}}`: `{"properties":{"op":{"anyOf":[{"const":"a"},{"const":"b"}]},"x":{}},"required":["op"],"type":"object"}`,
	`{"allOf":[{"properties":{"b":{}},"required":["b"]},{"properties":{"a":{}},"required":["a"]}]}`:                                               `{"properties":{"a":{},"b":{}},"required":["a","b"],"type":"object"}`,
	`{"$ref":"#"}`: "circular",
	`{"properties":{"a":{"$ref":"http://127.0.0.1:1/s.json"}}}`: "leads to nothing",
	`{"type":"string"}`: "not an object",
	`{"properties":{"a":{"default":{"$ref":"#/properties/a/default"},"$ref":"#/properties/a/default"}}}`: "circular",
	strings.Repeat(`{"items":`, 100) + "{}" + strings.Repeat("}", 100):                                   "nested",
}

func TestAdaptSchema(t *testing.T) {
	for original, want := range adaptations {
		var value any
		if err := json.Unmarshal([]byte(original), &value); err != nil {
			t.Fatal(err)
		}
		if got, err := adaptSchema(value); err != nil && (want[0] == '{' || !strings.Contains(err.Error(), want)) || err == nil && string(got.json) != want {
			t.Errorf("%s\n got %s, %v\nwant %s", original, got.json, err, want)
		}
	}
}

func FuzzAdaptSchema(f *testing.F) {
	for original := range adaptations {
		f.Add(original)
	}
	f.Fuzz(func(t *testing.T, original string) {
		var value any
		if json.Unmarshal([]byte(original), &value) != nil {
			return
		}
		adapted, err := adaptSchema(value)
		if err != nil {
			return
		}
		var schema jsonschema.Schema
		if err := json.Unmarshal(adapted.json, &schema); err != nil || schema.Type != "object" || schema.AnyOf != nil || schema.Ref != "" {
			t.Fatalf("%s: %v", adapted.json, err)
		}
		resolved, err := schema.Resolve(nil)
		if err != nil {
			t.Fatal(err)
		}
		_ = resolved.Validate(node{"a": node{"a": 1.0}, "next": node{}}) // must return
	})
}

func TestToolNamesAreLegalAndDistinct(t *testing.T) {
	legal := regexp.MustCompile(`^[\w-]{1,64}$`)
	part := rapid.OneOf(rapid.StringMatching(`[a_.가]{0,3}`), rapid.StringMatching(`a{38,70}[ab_]`))
	rapid.Check(t, func(t *rapid.T) {
		seen := map[string][2]string{}
		for range 30 {
			pair := [2]string{part.Draw(t, "server"), part.Draw(t, "tool")}
			name := toolName(pair[0], pair[1])
			if earlier, taken := seen[name]; !legal.MatchString(name) || taken && earlier != pair {
				t.Fatalf("%q and %q give %q", earlier, pair, name)
			}
			seen[name] = pair
		}
	})
}
