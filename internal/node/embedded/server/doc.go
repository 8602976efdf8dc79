// Package server runs the Temporal server and its web UI. No other package
// imports either, as they are slow to build; the tag noembed leaves both out.
package server
