// Package jobs is what an application imports to schedule jobs and to register their handlers.
//
// A [Kind] ties a name to a type of arguments. [Define] it once, and share it
// between the code that schedules and the code that handles:
//
//	var CloseOrder = jobs.Define[Order]("order.close", jobs.Queue("orders"))
//
// A job is identified by its queue, kind and key. With a [Key] of your own, such
// as an order number, scheduling twice makes one job, and the job can be
// cancelled or rescheduled without storing anything else.
//
// A job is scheduled, ready, processing or dead. Package mover makes due jobs
// ready, and package pool runs them with the handlers of a [Registry]. A job
// runs at least once and never before its time, so handlers must be safe to
// repeat.
package jobs
