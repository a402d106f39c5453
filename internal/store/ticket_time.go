package store

// A TicketTime is an instant in the making of tickets.
type TicketTime string

// TicketNow returns the present.
func TicketNow() TicketTime { return TicketTime(newStamp()) }

// TicketedSince reports whether the job got its ticket between t and now. That is
// exact for this process's tickets, and as good as their hosts' clocks for others.
func (s *Stored) TicketedSince(t TicketTime) bool {
	if len(s.raw) <= stampSize {
		return false
	}
	made := TicketTime(s.raw[1 : 1+stampSize])
	return t < made && made < TicketNow()
}
