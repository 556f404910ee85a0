// Starts Go's threads and its collector, and then outgrows the stack inside the entry function.
package main

import (
	"runtime"
	"time"
)

var key [32]byte
var table [256]byte
var out byte

//go:noinline
func descend(depth int) byte {
	var frame [512]byte
	frame[depth] = key[depth%len(key)]
	if depth == 0 {
		return frame[0]
	}
	return descend(depth-1) + frame[depth*7%len(frame)]
}

//go:noinline
func sum() { out = descend(64) }

//go:noinline
func lookup() { out = table[descend(64)] }

func main() {
	done := make(chan bool)
	go func() { time.Sleep(time.Millisecond); done <- true }()
	<-done
	runtime.GC()
	sum()
	lookup()
}
