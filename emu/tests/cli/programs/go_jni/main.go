// The native method of CallsGo.java.
package main

// #include <unistd.h>
import "C"
import "fmt"

//export Java_CallsGo_park
func Java_CallsGo_park() {
	fmt.Println("ready")
	for {
		C.pause()
	}
}

func main() {}
