package api

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/rs/cors"
)

// CheckOrigin refuses what no browser would send as its origin, since that would silently match nothing.
func CheckOrigin(origin string) error {
	parsed, err := url.Parse(origin)
	if err != nil || parsed.Host == "" || !strings.EqualFold(origin, parsed.Scheme+"://"+parsed.Host) || strings.Contains(origin, "*") {
		return fmt.Errorf("%q is not an origin such as https://app.example.com, which has no path and no wildcard", origin)
	}
	return nil
}

// allowOrigins stands before admit, because a browser's preflight carries no token.
func allowOrigins(origins []string, next http.Handler) http.Handler {
	if len(origins) == 0 { // To the library, an empty list means every origin.
		return next
	}
	const preflightSeconds = 600
	return cors.New(cors.Options{
		AllowedOrigins: origins,
		AllowedMethods: []string{http.MethodGet, http.MethodPost, http.MethodDelete},
		// MCP makes headers from a tool's parameters, so no list is whole. Cookies are never allowed.
		AllowedHeaders: []string{"*"},
		ExposedHeaders: []string{"Retry-After", "WWW-Authenticate", "Mcp-Session-Id", "Mcp-Protocol-Version", "X-Vercel-Ai-Ui-Message-Stream"},
		MaxAge:         preflightSeconds,
	}).Handler(next)
}
