package contract

// The search attributes that Orchard sets on its workflows. All are of Temporal's type Keyword.
const (
	// AgentAttribute holds the name of the agent that a run belongs to.
	AgentAttribute = "OrchardAgent"
	// SessionAttribute holds the session whose memory a run uses.
	SessionAttribute = "OrchardSession"
	// WaitingAttribute holds what a run is waiting for.
	WaitingAttribute = "OrchardWaiting"
)

// SearchAttributes lists every attribute, for registering them with a server.
func SearchAttributes() []string { return []string{AgentAttribute, SessionAttribute, WaitingAttribute} }
