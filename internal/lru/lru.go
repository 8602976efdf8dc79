// Package lru is a cache whose bound is in bytes.
package lru

import (
	"container/list"
	"sync"
)

// Cache drops what was used longest ago. It is safe for concurrent use.
type Cache[V any] struct {
	mu      sync.Mutex
	free    int
	byKey   map[string]*list.Element
	recency list.List // of entry[V], newest first
}

type entry[V any] struct {
	key   string
	value V
	size  int
}

// New makes a cache of limit bytes. Its newest value stays even if that alone is larger.
func New[V any](limit int) *Cache[V] {
	return &Cache[V]{free: limit, byKey: map[string]*list.Element{}}
}

// Get finds a value.
func (c *Cache[V]) Get(key string) (value V, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	element, ok := c.byKey[key]
	if !ok {
		return value, false
	}
	c.recency.MoveToFront(element)
	return element.Value.(entry[V]).value, true
}

// Put adds or replaces a value.
func (c *Cache[V]) Put(key string, value V, size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(c.byKey[key])
	c.byKey[key] = c.recency.PushFront(entry[V]{key, value, size})
	c.free -= size
	for c.free < 0 && c.recency.Len() > 1 {
		c.remove(c.recency.Back())
	}
}

// Take removes a value and gives it.
func (c *Cache[V]) Take(key string) (value V, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	element, ok := c.byKey[key]
	return c.remove(element), ok
}

func (c *Cache[V]) remove(element *list.Element) (value V) {
	if element == nil {
		return value
	}
	removed := c.recency.Remove(element).(entry[V])
	delete(c.byKey, removed.key)
	c.free += removed.size
	return removed.value
}
