package effect

// Kind tells which of an Effect's pointers is set. A test holds every switch on it to all of its values.
type Kind int

// The kinds of effect. An effect of a later release is KindUnknown.
const (
	KindUnknown Kind = iota
	KindModel
	KindCompact
	KindTool
	KindBegin
	KindContext
	KindCommit
	KindSecret
	KindAffinity
	KindTimer
	KindApproval
	KindReceive
)

// Kind tells what the effect asks for.
func (e *Effect) Kind() Kind {
	for kind, set := range [...]bool{
		KindModel:    e.Model != nil,
		KindCompact:  e.Compact != nil,
		KindTool:     e.Tool != nil,
		KindBegin:    e.Begin != nil,
		KindContext:  e.Context != nil,
		KindCommit:   e.Commit != nil,
		KindSecret:   e.Secret != nil,
		KindAffinity: e.Affinity != nil,
		KindTimer:    e.Timer != nil,
		KindApproval: e.Approval != nil,
		KindReceive:  e.Receive != nil,
	} {
		if set {
			return Kind(kind)
		}
	}
	return KindUnknown
}
