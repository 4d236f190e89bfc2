//go:build !cgo

package main

var stacksWithC []func()
