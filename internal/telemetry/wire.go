package telemetry

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A value can write itself in both of OTLP's encodings.
type value interface {
	// protobuf appends the value as the field with that number.
	protobuf(dst []byte, number uint64) []byte
	json(dst []byte) []byte
}

type field struct {
	number uint64
	name   string
	value  value
}

type (
	message  []field
	repeated []value
	str      string
	id       []byte
	enum     uint64
	boolean  bool
	integer  int64
	fixed    int64
	double   float64
)

// The wire types of protobuf.
const wireVarint, wireFixed64, wireBytes = 0, 1, 2

func tag(dst []byte, number, wire uint64) []byte { return binary.AppendUvarint(dst, number<<3|wire) }

func (v id) protobuf(dst []byte, number uint64) []byte {
	return append(binary.AppendUvarint(tag(dst, number, wireBytes), uint64(len(v))), v...)
}

func (v str) protobuf(dst []byte, number uint64) []byte {
	return id(strings.ToValidUTF8(string(v), "\uFFFD")).protobuf(dst, number)
}

func (v message) protobuf(dst []byte, number uint64) []byte {
	return id(v.marshal()).protobuf(dst, number)
}

func (v message) marshal() (dst []byte) {
	for _, f := range v {
		dst = f.value.protobuf(dst, f.number)
	}
	return dst
}

func (v repeated) protobuf(dst []byte, number uint64) []byte {
	for _, item := range v {
		dst = item.protobuf(dst, number)
	}
	return dst
}

func (v enum) protobuf(dst []byte, number uint64) []byte {
	return binary.AppendUvarint(tag(dst, number, wireVarint), uint64(v))
}

func (v integer) protobuf(dst []byte, number uint64) []byte { return enum(v).protobuf(dst, number) }

func (v boolean) protobuf(dst []byte, number uint64) []byte {
	if v {
		return enum(1).protobuf(dst, number)
	}
	return enum(0).protobuf(dst, number)
}

func (v fixed) protobuf(dst []byte, number uint64) []byte {
	return binary.LittleEndian.AppendUint64(tag(dst, number, wireFixed64), uint64(v))
}

func (v double) protobuf(dst []byte, number uint64) []byte {
	return fixed(math.Float64bits(float64(v))).protobuf(dst, number)
}

func (v message) json(dst []byte) []byte {
	dst = append(dst, '{')
	for i, f := range v {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = f.value.json(append(str(f.name).json(dst), ':'))
	}
	return append(dst, '}')
}

func (v repeated) json(dst []byte) []byte {
	dst = append(dst, '[')
	for i, item := range v {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = item.json(dst)
	}
	return append(dst, ']')
}

func (v str) json(dst []byte) []byte {
	dst, _ = jsontext.AppendQuote(dst, v) // it replaces invalid UTF-8, which is its only error
	return dst
}

func (v id) json(dst []byte) []byte      { return str(hex.EncodeToString(v)).json(dst) }
func (v enum) json(dst []byte) []byte    { return strconv.AppendUint(dst, uint64(v), 10) }
func (v boolean) json(dst []byte) []byte { return strconv.AppendBool(dst, bool(v)) }
func (v integer) json(dst []byte) []byte { return fmt.Appendf(dst, `"%d"`, v) }
func (v fixed) json(dst []byte) []byte   { return integer(v).json(dst) }
func (v double) json(dst []byte) []byte  { return strconv.AppendFloat(dst, float64(v), 'g', -1, 64) }

func each[T any, V value](items []T, convert func(T) V) repeated {
	list := make(repeated, len(items))
	for i, item := range items {
		list[i] = convert(item)
	}
	return list
}
