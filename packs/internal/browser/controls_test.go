//go:build unix

package browser

import "testing"

func TestDropdownsAndShadowRoots(t *testing.T) {
	t.Parallel()
	v := newVisit(t, map[string]string{"/": `<select id=c onchange="log.push(value)"><option>Chile<option value=fi>Finland<option id=p>Peru</select>
		<select id=m multiple><option>a<option>b<option>c</select>
		<div id=h><b>Buy</b></div><p>End</p>
		<script>
		var log = []
		h.attachShadow({mode: "open"}).innerHTML = "<style>p { color: red }</style><p>Lamp, 40 euros</p><p hidden>Sold</p><button id=buy><slot></slot></button><div id=field></div>"
		h.shadowRoot.querySelector("#field").attachShadow({mode: "open"}).innerHTML = "<input id=name onchange='log.push(value)'>"
		h.shadowRoot.querySelector("button").onclick = () => log.push("bought")
		</script>`})
	v.want("open", `{"url":"http://shop.test/"}`, "shop.test")
	v.want("type", `{"selector":"#c","text":"finland"}`, "typed")
	v.want("click", `{"selector":"#c"}`, "clicked")
	v.want("click", `{"selector":"#p"}`, "clicked")
	v.want("click", `{"selector":"#buy"}`, "clicked")
	v.want("type", `{"selector":"#name","text":"one\n"}`, "typed")
	v.want("type", `{"selector":"#field","text":"two\n"}`, "typed")
	v.want("type", `{"selector":"#m","text":"a\nc"}`, "typed")
	v.wantValue(`log.join() + " " + [...m.selectedOptions].map(o => o.value)`, `"fi,Peru,bought,one,two a,c"`)
	v.want("read", `{}`, `Lamp, 40 euros\nBuy\nEnd`)
	v.wantError("type", `{"selector":"#c","text":"Mars"}`, "tool", `"Chile", "Finland", "Peru"`)
}
