//go:build !cgo

package main

func inC() int { return 0 }
