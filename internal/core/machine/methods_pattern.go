package machine

import (
	"strconv"
	"strings"

	"github.com/orchard/orchard/internal/core/pattern"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/lru"
)

// What a pattern costs for each unit of its weight. It is charged for compiling even when it is cached, which a replay cannot know.
const (
	compileFuel = 50
	patternSize = 1000
)

var patterns = lru.New[*pattern.Pattern](16 << 20)

type patternFunc func(methodCall, *pattern.Pattern, *pattern.Search) (value.Value, error)

// matching charges for a method whose first argument is a pattern.
func matching(f patternFunc) method {
	return func(m *Machine, c methodCall) (_ value.Value, err error) {
		source := c.args[0].Str()
		p, cached := patterns.Get(source)
		if !cached {
			if p, err = pattern.Compile(source); err != nil {
				m.fuel -= compileFuel * pattern.MaxWeight
				return value.Null, err
			}
			patterns.Put(source, p, p.Weight*patternSize)
		}
		search := p.In(c.receiver.Str())
		result, err := m.made(f(c, p, search))
		m.fuel -= int64(compileFuel*p.Weight + search.Steps())
		return result, err
	}
}

func matches(_ methodCall, _ *pattern.Pattern, s *pattern.Search) (value.Value, error) {
	found, err := s.Next()
	return value.Bool(found != nil), err
}

func (c methodCall) group(p *pattern.Pattern) (int, error) {
	if c.args[1].IsNull() {
		return 0, nil
	}
	key, err := value.KeyText(c.args[1])
	if err != nil {
		return 0, err
	}
	return p.Group(key)
}

// groupValue is null for a group that took no part.
func groupValue(s *pattern.Search, found pattern.Match, group int) value.Value {
	if text, tookPart := s.Text(found, group); tookPart {
		return value.Str(strings.Clone(text))
	}
	return value.Null
}

func findMatch(c methodCall, p *pattern.Pattern, s *pattern.Search) (value.Value, error) {
	group, err := c.group(p)
	if err != nil {
		return value.Null, err
	}
	found, err := s.Next()
	if found == nil {
		return value.Null, err
	}
	return groupValue(s, found, group), nil
}

func findAll(c methodCall, p *pattern.Pattern, s *pattern.Search) (value.Value, error) {
	group, err := c.group(p)
	if err != nil {
		return value.Null, err
	}
	return eachMatch(s, func(found pattern.Match) value.Value { return value.Str(groupValue(s, found, group).Str()) })
}

func captures(_ methodCall, p *pattern.Pattern, s *pattern.Search) (value.Value, error) {
	return eachMatch(s, func(found pattern.Match) value.Value {
		var groups []value.Entry
		size := 0
		for i, name := range p.Groups() {
			text := groupValue(s, found, i)
			groups = append(groups, entry(strconv.Itoa(i), text))
			if name != "" {
				groups = append(groups, entry(name, text))
			}
			if size += text.Size(); size > value.MaxSize { // It is refused for what it has already.
				break
			}
		}
		return value.Map(groups...)
	})
}

func eachMatch(s *pattern.Search, describe func(pattern.Match) value.Value) (value.Value, error) {
	all := value.List(nil)
	for {
		found, err := s.Next()
		if found == nil {
			return all, err
		}
		all, _ = value.Append(all, describe(found))
		if err := all.Check(); err != nil {
			return value.Null, err
		}
	}
}

func replaceAll(c methodCall, _ *pattern.Pattern, s *pattern.Search) (value.Value, error) {
	replaced, err := s.Replace(c.args[1].Str())
	return value.Str(replaced), err
}
