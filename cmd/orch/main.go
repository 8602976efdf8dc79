// Command orch checks and runs Orchard programs, durably.
package main

import "github.com/orchard/orchard/cmd/cli"

func main() { cli.Main() }
