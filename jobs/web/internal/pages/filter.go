package pages

import (
	"net/http"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/textfmt"
	"github.com/dueq-go/dueq/jobs"
)

// A filterForm is a filter as the texts of an address or a form.
type filterForm struct{ Queue, Kind, Prefix, Group, Tag, Error, ErrorID, From, To string }

func filterOf(r *http.Request) filterForm {
	q := r.URL.Query()
	return filterForm{
		Queue: q.Get("queue"), Kind: q.Get("kind"), Prefix: q.Get("prefix"), Group: q.Get("group"), Tag: q.Get("tag"),
		Error: q.Get("error"), ErrorID: q.Get("error-id"), From: q.Get("from"), To: q.Get("to"),
	}
}

// trimmed drops the spaces that come with pasted text. It is only for a filter that was typed, since
// a link may name a group that really ends in a space.
func (f filterForm) trimmed() filterForm {
	for _, text := range []*string{&f.Kind, &f.Prefix, &f.Group, &f.Tag, &f.Error, &f.From, &f.To} {
		*text = strings.TrimSpace(*text)
	}
	return f
}

// Narrows reports whether the filter has any condition beside its queue.
func (f filterForm) Narrows() bool { return f != filterForm{Queue: f.Queue} }

// Link returns the address of a page with this filter.
func (f filterForm) Link(page string, pairs ...string) string {
	return link(page, append([]string{
		"queue", f.Queue, "kind", f.Kind, "prefix", f.Prefix, "group", f.Group, "tag", f.Tag, "error", f.Error, "error-id", f.ErrorID, "from", f.From, "to", f.To,
	}, pairs...)...)
}

// parse reads the filter. A duration such as "7d" counts ahead from now for scheduled and retrying
// jobs. It counts back for the other states, whose times have passed.
func (f filterForm) parse(r *http.Request, state jobs.State, now time.Time) (filter jobs.Filter, err error) {
	filter = jobs.Filter{Queue: f.Queue, State: state, Kind: f.Kind, KeyPrefix: f.Prefix, Group: f.Group, Tag: f.Tag, Error: f.Error, ErrorID: f.ErrorID}
	bare := textfmt.Back
	if state == jobs.Scheduled || state == jobs.Retrying {
		bare = textfmt.Ahead
	}
	if f.From != "" {
		filter.From, err = parseMoment(r, f.From, now, bare)
	}
	if f.To != "" && err == nil {
		filter.To, err = parseMoment(r, f.To, now, bare)
	}
	return filter, err
}

// withTimesOf replaces the form's times with the exact times of the parsed filter, so that the form
// means the same later, and in another zone.
func (f filterForm) withTimesOf(filter jobs.Filter) filterForm {
	if !filter.From.IsZero() {
		f.From = textfmt.FormatInstant(filter.From)
	}
	if !filter.To.IsZero() {
		f.To = textfmt.FormatInstant(filter.To)
	}
	return f
}
