package conn

// SendScript is [Conn.Send] for a script. A server that lacks the script refuses it.
func (c *Conn) SendScript(s *Script, key string, args ...any) {
	c.Send("EVALSHA", append([]any{s.hash, "1", key}, args...)...)
}
