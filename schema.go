package dolgo

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/google/jsonschema-go/jsonschema"
)

// familiarJSON gives users' types the rules of encoding/json, without its HTML escapes.
var familiarJSON = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(false),
	jsonv1.ReportErrorsWithLegacySemantics(false))

func decode(data []byte, into any) error { return jsonv2.Unmarshal(data, into, familiarJSON) }

func encode(value any) ([]byte, error) { return jsonv2.Marshal(value, familiarJSON) }

// compact returns a copy of data without white space. It refuses repeated names, which two
// readers could take in two ways.
func compact(data []byte) (json.RawMessage, error) {
	value := jsontext.Value(bytes.Clone(data))
	err := value.Compact(jsontext.AllowDuplicateNames(false))
	return json.RawMessage(value), err
}

// maxDepth bounds the nesting of arguments, which have to fit inside events and requests.
const maxDepth = 200

// checkArgs refuses JSON that could not be stored or sent back as a call's arguments.
func checkArgs(args []byte) error {
	if args[0] != '{' {
		return errors.New("not an object")
	}
	for d := jsontext.NewDecoder(bytes.NewBuffer(args)); ; {
		_, err := d.ReadToken() // it refuses invalid UTF-8 and half a surrogate pair
		switch {
		case err != nil || d.StackDepth() == 0:
			return err
		case d.StackDepth() > maxDepth:
			return fmt.Errorf("nested more than %d deep", maxDepth)
		}
	}
}

func validUTF8(s string) string {
	if utf8.ValidString(s) { // several times faster than the scan in ToValidUTF8
		return s
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

func schemaFor[T any]() (json.RawMessage, error) {
	schema, err := jsonschema.For[T](nil)
	if err != nil {
		return nil, err
	}
	return encode(schema)
}

// compiled holds schemas by their text, since agents are made far more often than schemas.
var compiled struct {
	sync.Mutex
	schemas map[string]*jsonschema.Resolved
}

const maxCompiled = 1024

func compile(text json.RawMessage) (*jsonschema.Resolved, error) {
	compiled.Lock()
	defer compiled.Unlock()
	if resolved, ok := compiled.schemas[string(text)]; ok {
		return resolved, nil
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(text, &schema); err != nil {
		return nil, err
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		return nil, err
	}
	if compiled.schemas == nil || len(compiled.schemas) >= maxCompiled {
		compiled.schemas = map[string]*jsonschema.Resolved{}
	}
	compiled.schemas[string(text)] = resolved
	return resolved, nil
}

// checkAnswerSchema also refuses a misspelt type, which would fail each answer after it was paid for.
func checkAnswerSchema(text json.RawMessage) error {
	resolved, err := compile(text)
	if err != nil {
		return err
	}
	known := []string{"object", "array", "string", "number", "integer", "boolean", "null"}
	for open := []*jsonschema.Schema{resolved.Schema()}; len(open) > 0; open = open[1:] {
		s := open[0]
		if s == nil {
			continue
		}
		for _, name := range append([]string{s.Type}, s.Types...) {
			if name != "" && !slices.Contains(known, name) {
				return fmt.Errorf("there is no type %q; use one of %s", name, strings.Join(known, ", "))
			}
		}
		open = append(open, slices.Concat([]*jsonschema.Schema{s.Items, s.AdditionalProperties}, s.PrefixItems, s.AllOf, s.AnyOf, s.OneOf)...)
		for _, named := range []map[string]*jsonschema.Schema{s.Properties, s.Defs, s.Definitions} {
			open = slices.AppendSeq(open, maps.Values(named))
		}
	}
	return nil
}

// validate reports how data fails to fit a schema.
func validate(schema json.RawMessage, data []byte) error {
	resolved, err := compile(schema)
	if err != nil {
		return err
	}
	var value any
	if err := jsonv2.Unmarshal(data, &value, jsontext.AllowInvalidUTF8(true)); err != nil {
		return err
	}
	return resolved.Validate(value)
}
