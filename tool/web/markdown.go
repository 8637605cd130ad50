package web

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"codeberg.org/readeck/go-readability/v2"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"
)

// maxNodes bounds the time and memory of converting a page.
const maxNodes = 300_000

// readable returns HTML as Markdown, and other text as it is.
func (d *download) readable() (string, error) {
	kind := strings.ToLower(cmp.Or(d.contentType, http.DetectContentType(d.body)))
	if !strings.HasPrefix(kind, "text/") && !strings.HasPrefix(http.DetectContentType(d.body), "text/") {
		return "", fmt.Errorf("it is %s, not text", kind)
	}
	body := d.body
	// Undeclared text is UTF-8 far more often than it is the standard's default, Windows-1252.
	if encoding, _, certain := charset.DetermineEncoding(body, d.contentType); certain || !utf8.Valid(body) {
		var err error
		if body, err = encoding.NewDecoder().Bytes(body); err != nil {
			return "", err
		}
	}
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	if !strings.Contains(kind, "html") {
		return string(body), nil
	}
	return markdown(body, d.url)
}

// markdown converts a page's article or, if it has none, the whole page.
func markdown(page []byte, address *url.URL) (string, error) {
	doc, err := html.Parse(bytes.NewReader(page))
	if err != nil {
		return "", err
	}
	nodes, title := 0, ""
	for node := range doc.Descendants() {
		if nodes++; nodes > maxNodes {
			return "", fmt.Errorf("it has more than %d HTML nodes", maxNodes)
		}
		if title == "" && node.Type == html.TextNode && node.Parent.Data == "title" {
			title = strings.Join(strings.Fields(node.Data), " ")
		}
	}
	if readability.CheckDocument(doc) {
		if article, err := readability.FromDocument(doc, address); err == nil && article.Node != nil {
			doc = article.Node
		}
	}

	convert := converter.NewConverter(converter.WithPlugins(base.NewBasePlugin(), commonmark.NewCommonmarkPlugin(),
		table.NewTablePlugin(table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal), table.WithNewlineBehavior(table.NewlineBehaviorPreserve))))
	for _, tag := range []string{"img", "svg", "select", "template"} {
		convert.Register.TagType(tag, converter.TagTypeRemove, converter.PriorityEarly)
	}
	content, err := convert.ConvertNode(doc, converter.WithDomain(address.String()))
	if err != nil {
		return "", err
	}
	if content = bytes.TrimSpace(content); len(content) == 0 {
		return "", errors.New("it has no text; it may need JavaScript")
	}
	if title != "" {
		return "Title: " + title + "\n\n" + string(content), nil
	}
	return string(content), nil
}
