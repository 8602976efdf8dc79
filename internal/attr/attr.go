// Package attr names the search attributes that Orchard sets on its workflows.
// All are of Temporal's type Keyword.
package attr

const (
	// Agent holds the name of the agent that a run belongs to.
	Agent = "OrchardAgent"
	// Session holds the session whose memory a run uses.
	Session = "OrchardSession"
	// Waiting holds what a run is waiting for.
	Waiting = "OrchardWaiting"
)

// Keywords lists every attribute, for registering them with a server.
func Keywords() []string { return []string{Agent, Session, Waiting} }
