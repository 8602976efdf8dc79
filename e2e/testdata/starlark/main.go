// Command starlark is the baseline for pure computation: it runs a program's main
// function, and prints its result and its best time in nanoseconds. It is a module
// of its own, so that the product does not depend on Starlark.
package main

import (
	"fmt"
	"log"
	"os"
	"time"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

const rounds = 7

func main() {
	thread := new(starlark.Thread)
	globals, err := starlark.ExecFileOptions(&syntax.FileOptions{While: true, Recursion: true}, thread, "main.star", os.Args[1], nil)
	if err != nil {
		log.Fatal(err)
	}
	var result starlark.Value
	best := time.Hour
	for range rounds {
		began := time.Now()
		if result, err = starlark.Call(thread, globals["main"], nil, nil); err != nil {
			log.Fatal(err)
		}
		best = min(best, time.Since(began))
	}
	fmt.Println(result, int64(best))
}
