package browser

import (
	"sync/atomic"

	"github.com/chromedp/cdproto/network"
)

const maxResponse = 64 << 20

// volume counts each open response after decompression, which the proxy cannot see under TLS.
type volume struct {
	received map[network.RequestID]int64 // only the tab's listener touches it
	exceeded atomic.Bool
}

// note reports whether the event takes a response past the limit.
func (v *volume) note(event any) (tooLarge bool) {
	switch e := event.(type) {
	case *network.EventResponseReceived:
		if e.Type != network.ResourceTypeMedia { // a player holds only a part at a time
			v.received[e.RequestID] = 0
		}
	case *network.EventDataReceived:
		if before, counted := v.received[e.RequestID]; counted {
			v.received[e.RequestID] = before + e.DataLength
			tooLarge = before+e.DataLength > maxResponse
		}
	case *network.EventLoadingFinished:
		delete(v.received, e.RequestID)
	case *network.EventLoadingFailed:
		delete(v.received, e.RequestID)
	}
	if tooLarge {
		v.exceeded.Store(true)
	}
	return tooLarge
}
