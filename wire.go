package dolgo

import (
	"hash/crc32"
	"slices"
	"sync"
)

// wireCache holds a session's messages as a provider last encoded them, end to end.
type wireCache struct {
	mu       sync.Mutex
	format   string
	messages []*Message
	ends     []int // ends[i] is where messages[i] ends in buf
	buf      []byte
	sum      uint32
}

// Encoded returns the request's messages in a provider's format, end to end, with their CRC-32.
// It calls encode only for messages that the session has not yet had encoded in that format, so
// each is encoded once however long the run. encode appends message i, with any separator before
// it, to dst; it may look at earlier messages but not at later ones. The result is read-only.
func (r *Request) Encoded(format string, encode func(dst []byte, i int) []byte) ([]byte, uint32) {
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
		c.keep(same)
	}
	summed := len(c.buf)
	for i := same; i < len(r.Messages); i++ {
		// Doubling copies less than append's own growth does on large slices.
		if cap(c.buf)-len(c.buf) < len(c.buf)/8 {
			c.buf = slices.Grow(c.buf, len(c.buf))
		}
		c.buf = encode(c.buf, i)
		c.messages, c.ends = append(c.messages, r.Messages[i]), append(c.ends, len(c.buf))
	}
	c.sum = crc32.Update(c.sum, crc32.IEEETable, c.buf[summed:])
	return slices.Clip(c.buf), c.sum
}

// keep forgets all but the first n messages. It moves to a new buffer, because an abandoned
// attempt may still be sending the old one.
func (c *wireCache) keep(n int) {
	end := 0
	if n > 0 {
		end = c.ends[n-1]
	}
	clear(c.messages[n:])
	c.messages, c.ends, c.buf = c.messages[:n], c.ends[:n], append([]byte(nil), c.buf[:end]...)
	c.sum = crc32.ChecksumIEEE(c.buf)
}
