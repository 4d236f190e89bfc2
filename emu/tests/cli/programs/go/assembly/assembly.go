// A package with C cannot have Go's assembly.
package assembly

// UseAllRegisters overwrites those that assembly may, as the standard library's hashes do.
func UseAllRegisters()
