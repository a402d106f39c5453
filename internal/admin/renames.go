package admin

import "context"

// ForgetNames makes a kind one that has no other names, and reports whether it had any.
func (a Admin) ForgetNames(ctx context.Context, queue, kind string) (found bool, err error) {
	if err = a.store.Limits.CheckQueue(queue); err == nil {
		found, err = a.store.Queue(queue).ForgetNames(ctx, kind)
	}
	return found, changeError(err)
}
