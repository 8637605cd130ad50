package dolgo

import (
	"bytes"
	"hash/crc32"
	"slices"
	"sync"
)

// wireCache holds a session's messages as a provider last encoded them. Each has bytes of its own
// that never change, so nothing is copied as the history grows, and an abandoned attempt can go on
// sending them.
type wireCache struct {
	mu       sync.Mutex
	format   string
	messages []*Message
	parts    [][]byte
	sums     []uint32 // sums[i] covers parts[:i+1]
}

var scratchBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Encoded returns each of the request's messages in a provider's format, and the CRC-32 of them all.
// It calls encode only for messages that the session has not yet had encoded in that format, so
// each is encoded once however long the run. encode appends message i, with any separator before
// it, to dst; it may look at earlier messages but not at later ones. The result is read-only.
func (r *Request) Encoded(format string, encode func(dst []byte, i int) []byte) (parts [][]byte, sum uint32) {
	c := r.wire
	if c == nil {
		c = new(wireCache)
	}
	c.mu.Lock()
	defer c.mu.Unlock()

	same := 0
	for c.format == format && same < min(len(c.messages), len(r.Messages)) && c.messages[same] == r.Messages[same] {
		same++
	}
	c.format = format
	if same < len(c.messages) {
		clear(c.messages[same:])
		c.messages, c.parts, c.sums = c.messages[:same], slices.Clone(c.parts[:same]), c.sums[:same]
	}
	if same > 0 {
		sum = c.sums[same-1]
	}
	scratch := scratchBuffers.Get().(*[]byte)
	defer scratchBuffers.Put(scratch)
	for i := same; i < len(r.Messages); i++ {
		*scratch = encode((*scratch)[:0], i)
		sum = crc32.Update(sum, crc32.IEEETable, *scratch)
		c.messages, c.parts, c.sums = append(c.messages, r.Messages[i]), append(c.parts, bytes.Clone(*scratch)), append(c.sums, sum)
	}
	return slices.Clip(c.parts), sum
}
