package page_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/dolgotest"
)

func TestTextStaysText(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the page fetched %s", r.URL) }))
	defer other.Close()
	markup := `<img id=made src=` + other.URL + `/a onerror=window.ran=1><script>window.ran=1</script>`
	echo := dolgo.NewTool("echo", "Echoes.", func(_ context.Context, in struct {
		Text string `json:"text"`
	}) (string, error) {
		return in.Text, nil
	})
	s := newSite(t, []dolgo.Tool{echo}, dolgotest.Use("echo", fmt.Sprintf(`{"text":%q}`, markup)),
		dolgotest.Say(markup+"\n\n![cat]("+other.URL+"/b) [a](javascript:window.ran=1) [b](data:text/html,x) [c](/v1/me) [d](mailto:a@example.com)"))
	b := s.signIn(t)
	b.say(markup)
	b.shows(".said", markup)
	b.shows(".reply", markup, "[image: cat]")
	b.click(".call summary")
	b.shows(".call pre:last-of-type", markup)
	equal(t, b.eval(`[...new Set([...document.querySelectorAll(".reply a")].map(a => a.protocol + a.rel))]`), "http:noopener noreferrer,mailto:noopener noreferrer")
	b.click("#to-inspect")
	b.shows("#timeline", "<img id=made")
	b.shows("#turn", "<script>")
	equal(t, b.eval(`[window.ran, document.querySelectorAll("#made, body script, img:not([src='icon.svg'])").length]`), ",0")
}

func TestMarkdown(t *testing.T) {
	b := newSite(t, nil).signIn(t)
	b.eval(`import("./js/markdown.js").then(module => Object.assign(window, module))`)
	for source, want := range map[string]string{
		"**\"비\"**가 *와요*\r\n둘":                   "<p><strong>\"비\"</strong>가 <em>와요</em>\n둘</p>",
		"2 * 3 * 4, snake_case_name, 3~5도, 1~2시": "<p>2 * 3 * 4, snake_case_name, 3~5도, 1~2시</p>",
		"`a*b*` \\*c\\* **d *e***":               "<p><code>a*b*</code> *c* <strong>d <em>e</em></strong></p>",
		"## T\n- a\n  - b\n- c":                  "<h3>T</h3><ul><li><p>a</p><ul><li><p>b</p></li></ul></li><li><p>c</p></li></ul>",
		"3. a\n\n4. b":                           `<ol><li value="3"><p>a</p></li><li value="4"><p>b</p></li></ol>`,
		"> q\n\n---":                             "<blockquote><p>q</p></blockquote><hr>",
		"|a|b|\n|-|-:|\n|1\\|2|3|":               `<table><tr><th>a</th><th class="right">b</th></tr><tr><td>1|2</td><td class="right">3</td></tr></table>`,
		"```go\n# <b>\n\n  x":                    "<pre># &lt;b&gt;\n\n  x</pre>",
		"(https://example.com/a_(b)). 끝":         ">https://example.com/a_(b)</a>). 끝",
		"https://example.com에서":                  ">https://example.com</a>에서",
	} {
		if got := b.eval(fmt.Sprintf("markdown(%q).innerHTML", source)); !strings.Contains(got, want) {
			t.Errorf("%q gave\n%s, want\n%s", source, got, want)
		}
	}

	// Seeded fuzzing: no text throws or makes a bad link, and streaming ends as one parse does.
	equal(t, b.eval(`(() => {
		const bits = ["\n", "\n", "\n\n", "\r\n", " ", "  ", "- ", "1. ", "> ", "# ", "*", "**", "_", "|", "|-|", "---", "\x60", "\x60\x60\x60",
			"[", "](", ")", "!", "<", ">", "\\", "https://a.b", "javascript:", "글", "x"];
		let seed = 1;
		const random = (n) => (seed = (seed * 48271) % 2147483647) % n;
		for (let round = 0; round < 1500; round++) {
			const growing = new GrowingMarkdown();
			let text = "";
			for (let n = random(30); n >= 0; n--) growing.show(text += bits[random(bits.length)]);
			const whole = markdown(text);
			if (!whole.isEqualNode(growing.node) || whole.querySelector("a:not([href^='https://'])")) return JSON.stringify(text);
		}
		for (const bit of bits) markdown((bit + "a ").repeat(5000)), markdown(bit.repeat(20000));
		return "";
	})()`), "")
}
