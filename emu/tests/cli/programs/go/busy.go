//go:build !swept

package main

import "runtime"

func main() {
	for round := 0; round < 12000; round++ {
		work()
		for depth := 0; depth < 100; depth++ {
			sink += int(now()) + grow(depth)
			runtime.Gosched()
		}
	}
}
