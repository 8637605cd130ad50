package window

import (
	"cmp"
	"fmt"
	"math/bits"

	"github.com/dolgo-agent/dolgo"
)

// paybackTurns is how soon a batch of masking has to earn back its cache miss: 20 turns, less a
// margin for errors in the estimate.
const paybackTurns = 16

// worthALook reports whether masking might pay. It looks at the whole history only when the context
// has passed another mark since the last request. The marks are 6 to 12% apart, so that costs a
// constant for each token added.
func worthALook(view dolgo.View, size int) bool {
	before := view.Reported
	if before < leastWindow && view.Counted > 0 {
		before = view.Tokens - MessageTokens(view.Request.Messages[view.Counted-1])
	}
	step := max(bits.Len(uint(size))-4, 0)
	return before>>step < size>>step && mostMaskable(view.Request.Messages) >= size/3
}

// mostMaskable bounds the tokens that masking could free, without reading any text.
func mostMaskable(messages []*dolgo.Message) (tokens int) {
	const placeholder = 20 // bytes, about
	for _, m := range messages {
		for i := range m.Blocks {
			if result := m.Blocks[i].Result; result != nil {
				tokens += max(len(result.Text)-placeholder, 0) + len(result.Images)*maxImageTokens
			}
		}
	}
	return tokens
}

// economise masks old output if that frees a large part of the context and soon pays.
func (p *plan) economise() *dolgo.Edit {
	edit := dolgo.Edit{Mask: p.newest()}
	after := p.sizeAfter(edit)
	if after > p.size*2/3 || !pays(p.Model.Price, p.size, after) {
		return nil
	}
	edit.Reason = fmt.Sprintf("masked old tool output to save cost (%s)", change(p.size, after))
	edit.Tokens = after
	return &edit
}

// pays reports whether writing a smaller context to the cache once is cheaper than reading the
// larger one for some more turns.
func pays(price *dolgo.Price, before, after int) bool {
	read, write := rates(price, after)
	readBefore, _ := rates(price, before)
	miss := float64(after) * (write - read)
	return miss <= paybackTurns*(float64(before)*readBefore-float64(after)*read)
}

// rates gives what a cached and an uncached token cost in a prompt of some size. Without a price
// it gives the usual proportions, which also stand for the time that a local server takes.
func rates(price *dolgo.Price, size int) (read, write float64) {
	if price == nil || price.Input == 0 {
		return 0.1, 1.25
	}
	if price.Long != nil && size > price.LongAbove {
		price = price.Long
	}
	return cmp.Or(price.CacheRead, price.Input), cmp.Or(price.CacheWrite, price.Input)
}

func change(before, after int) string { return fmt.Sprintf("about %d to %d tokens", before, after) }
