package machine_test

import "github.com/orchard/orchard/internal/core/effect"

// libraryScenes call each method of the standard library, on values large enough that its charge of fuel shows.
func libraryScenes() []scene {
	const values = `let long = (0..300).map((i) => "é{i}").join(" ")
		let xs = (0..200).map((i) => i * 37 % 101)
		let rows = xs.map((x) => ({ name: "=n{x}", n: x }))
		let noon = "2026-03-28T12:00:00Z".parse_time()
		let anything = "[1, \"a\", 1.0, \"1\"]".parse_json()
	`
	var numbers []string
	for _, receiver := range []string{"(-7)", "(2.675)", "($19.995)"} {
		for _, call := range []string{
			"to_int()", "to_float()", "to_money()", "round()", "round(2)", "round(99)", "floor()", "ceil()", "abs()", "div(2)", "div(xs[0])",
			"fixed(2)", "min(" + receiver + " * 2)", "max(" + receiver + " * 2)", "to_json()",
		} {
			numbers = append(numbers, receiver+"."+call)
		}
	}
	// The scene's zone is an hour ahead of UTC, and two from 29 March 2026.
	zone := gives(`[{"from": 0, "offset": 3600000, "name": "CET"}, {"from": 1774746000000, "offset": 7200000, "name": "CEST"}]`)
	return []scene{
		{name: "number methods", source: probe("enum Tree { oak, ash }", values+attempts(append(numbers,
			`(1s - 3s).abs()`, `(1h).min(1m)`, `(1h).max(1m)`, `(1h).to_json()`, `1h * 1.5`, `1h / 30m`, `min(3, 8)`, `max("a", "b")`, `true.to_json()`,
			`Tree.oak.to_json()`, `[$1].sum($0)`, `[1s].slice(1).sum() + 1s`, `[1, 2] < [1, 3]`)...))},
		{name: "library for text", source: probe("", values+attempts(
			`long.index_of("é299")`, `"7".pad_start(5, "0")`, `long.pad_end(9000).length`, "long.matches(`\\d{4}`)", "long.find(`é(29\\d)`, 1)",
			"long.find_all(`\\d+`).length", "long.captures(`é(?P<n>\\d+)(x)?`)[7]", "long.replace_all(`é(\\d+)`, `$1$$`).length", `long.matches("(" + text)`,
			`"1.234,50".to_money()`, `"1,234".to_money()`, `"1,234".to_money(decimal: ",")`, `long.sha256()`, `long.to_base64().from_base64().length`,
			`"/w==".from_base64()`, `long.url_encode().url_decode().length`, `"%zz".url_decode()`, `long.to_json().length`,
			`rows.to_csv().parse_csv()[3]`, `rows.to_csv(separator: ";").parse_csv(header: false, skip: 1)[0]`, `"a,b\n1".parse_csv()`, `"a\n\"1".parse_csv()`))},
		{name: "library for collections", source: probe("", values+attempts(
			`xs.find((x) => x > 99)`, `xs.index_of(100)`, `xs.reduce((sum, x) => sum + x, 0)`, `xs.min()`, `xs.max((x) => -x)`, `anything.max()`,
			`xs.chunks(7).flatten().length`, `xs.chunks(xs[0])`, `xs.unique().length`, `xs.group_by((x) => x % 3).entries().length`, `xs.zip(rows)[5]`,
			`rows[0].merge(rows[1])`, `rows.to_json().length`, `rows[1].to_json()`, `rows.sort_by((r) => [r.n % 2, -r.n])[0]`,
			`[1, 2].reduce((all, x) => all + (gen "{x}"), "")`, `xs[anything[2]]`, `xs[anything[3]]`, `"[123456789012345678901234567890]".parse_json().to_json()`))},
		{name: "time methods", source: probe("", values+attempts(
			`noon + 1d`, `(noon + 1h) - noon`, `noon.format("%a %-d %B %Y, %I:%M %p %z %j %V", "+05:30")`, `noon.format("%" + text)`, `noon.parts()`,
			`noon.min(noon + 1s)`, `noon.max(noon + 1s)`, `noon.to_json()`, `"March 14, 2026 3:00 PM".parse_time()`, `"03/04/2026".parse_time()`,
			`"03/04/2026".parse_time("%d/%m/%Y")`, `(noon + 1d).format("%H:%M %Z", "Europe/Paris")`, `"2026-03-29 02:30".parse_time(zone: "Europe/Paris")`, `run.spend`)),
			results: []effect.Result{zone}},
	}
}
