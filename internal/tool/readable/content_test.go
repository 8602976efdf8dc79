package readable

import (
	"net/url"
	"strings"
	"testing"
)

func TestAPageKeepsItsContent(t *testing.T) {
	story := numbered("<p>Part %d tells, at some length, how the tide mill was rebuilt, who paid for it, and why it took so long.</p>", 40)
	about := `<section><div><div class="about">` + story + `</div></div></section>`
	for name, c := range map[string]struct{ page, has, lacks string }{
		"cards":   {`<section><div>` + numbered(`<div><h3>Plan %d</h3><ul><li>Free delivery</li><li>Six loaves</li></ul></div>`, 20) + `</div></section>` + about, "Plan 19", "<"},
		"price":   {`<aside><a href=/buy><span>$</span><span>49</span></a></aside>` + about, "$49", "<"},
		"article": {`<nav>Home, from $5</nav><div class=sidebar>` + numbered("<p>Other story %d</p>", 50) + `</div><article><h1>Mill</h1>` + story + `</article>`, "Part 39", "Other story"},
		"streamed": {
			`<main><p>First</p><!--$?--><template id="B:0"></template><p>Loading</p><!--/$--><p>Last</p></main><p hidden>Loading</p>` +
				`<div hidden id="S:0"><p>Second</p><template id="P:a"></template></div><div hidden id="S:a"><p>Third</p></div>`,
			"First Second Third Last", "Loading",
		},
		"streamed rows":  {`<table><tbody><template id="xP:1"></template></table><table hidden><tbody id="xS:1"><tr><td>Row</table>`, "Row", "<"},
		"within itself":  {`<div hidden id="S:0"><template id="B:0"></template>Text</div>`, "Text", "<"},
		"shown later":    {`<p>Loading</p><div style="display:none">` + story + `</div>`, "Part 39", "<"},
		"shadow content": {`<div><template shadowrootmode="open"><p>Lamp</p></template></div>`, "Lamp", "<"},
	} {
		if _, text := extract(t.Context(), c.page, &url.URL{}); !strings.Contains(OneLine(text), c.has) || strings.Contains(text, c.lacks) {
			t.Errorf("%s: got %.300q", name, text)
		}
	}
}
