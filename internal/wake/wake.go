// Package wake tells a goroutine that there is something to look at.
package wake

// Up leaves word on a channel with room for one. It never blocks, and calls do not add up.
func Up(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
