package conn

import "time"

// RereadEvery sets how often the login is read again. Call it before the first call.
func (c *Client) RereadEvery(d time.Duration) { c.rereadEvery = d }
