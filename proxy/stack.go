package proxy

// stackRoom is what the stages and TLS below them take of a goroutine's stack.
const stackRoom = 12 << 10

// growStack makes the runtime enlarge the stack now, while there is little to
// copy. HTTP/2 gives each request a new goroutine, whose small stack would
// otherwise be copied several times, deep in the stages.
//
//go:noinline
func growStack(index int) byte {
	var room [stackRoom]byte
	return room[index] // an index that the compiler cannot know keeps the array
}
