package admin

import "context"

// ForgetNames makes a kind one that has no other names, and reports whether it had any.
func (a Admin) ForgetNames(ctx context.Context, queue, kind string) (found bool, err error) {
	q, err := a.queue(queue)
	if err == nil {
		found, err = q.ForgetNames(ctx, kind)
	}
	if err == nil && found {
		q.NoteActivity(ctx, "forgot the other names of the kind "+kind)
	}
	return found, changeError(err)
}
