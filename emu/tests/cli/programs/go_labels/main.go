// Spins in five functions, each under labels of its own.
package main

import (
	"context"
	"fmt"
	"runtime/pprof"
	"strings"
)

var sink int

func spin() {
	for i := 0; i < 50000000; i++ {
		sink += i
	}
}

//go:noinline
func spinBare() { spin() }

//go:noinline
func spinOne() { spin() }

//go:noinline
func spinTwo() { spin() }

//go:noinline
func spinMany() { spin() }

//go:noinline
func spinVast() { spin() }

func main() {
	spinBare()
	pprof.Do(context.Background(), pprof.Labels("trace", "größe\x00\"1"), func(traced context.Context) {
		pprof.Do(traced, pprof.Labels("span", "2"), func(context.Context) { spinTwo() })
		done := make(chan bool)
		go func() { spinOne(); done <- true }()
		<-done
	})
	var many []string
	for i := 0; i < 30; i++ {
		many = append(many, fmt.Sprint("key", i), fmt.Sprint("value", i))
	}
	pprof.Do(context.Background(), pprof.Labels(many...), func(context.Context) { spinMany() })
	for i := 1; i < len(many); i += 2 {
		many[i] = strings.Repeat("v", 2000)
	}
	pprof.Do(context.Background(), pprof.Labels(many...), func(context.Context) { spinVast() })
	spinBare()
}
