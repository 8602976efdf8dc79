package api

import (
	"encoding/hex"
	"net/http"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/orchard/orchard/internal/api/mcpserver"
)

// addMCP adds the one route that is not in the document, since its protocol describes itself.
func (s *server) addMCP() {
	handler := mcpserver.NewHandler(mcpserver.Options{Version: s.Version, Logger: s.Logger})
	s.mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		// MCP has a server check the origin itself, and not leave that to the browser.
		origin := r.Header.Get("Origin")
		if origin != "" && !slices.ContainsFunc(s.Origins, func(named string) bool { return strings.EqualFold(named, origin) }) {
			s.writeProblem(w, r, huma.Error403Forbidden("this server does not serve pages of that origin"))
			return
		}
		g := guestOf(r.Context())
		guest := mcpserver.Guest{Caller: g.caller, Token: hex.EncodeToString(g.token[:]), OpenStream: s.openStream}
		if err := handler.Serve(w, r, guest); err != nil {
			s.writeProblem(w, r, err)
		}
	})
}
