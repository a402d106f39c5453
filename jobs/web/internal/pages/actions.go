package pages

import (
	"net/http"
)

// maxForm bounds a form, whose fields are only a typed time or a checkbox.
const maxForm = 4 << 10

func (s *site) writable(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxForm)
		switch {
		case s.cfg.ReadOnly:
			s.refuse(w, r, &refusal{http.StatusForbidden, "This dashboard is read-only."})
		case r.ParseForm() != nil:
			s.refuse(w, r, &refusal{http.StatusBadRequest, "The form is too large, or cannot be read. Go back and send it again."})
		default:
			next(w, r)
		}
	}
}

// action returns a handler that makes a change and then redirects the browser, so that a reload
// does not repeat it.
//
// Each form's address says what its page showed, as "was". If that is out of date, the action
// changes nothing.
func (s *site) action(do func(r *http.Request, was string) (next string, err error)) http.HandlerFunc {
	return s.writable(func(w http.ResponseWriter, r *http.Request) {
		was := r.URL.Query().Get("was")
		if was == "" {
			s.refuse(w, r, &refusal{http.StatusConflict, "The page is from before an upgrade, and nothing was changed. Reload it."})
			return
		}
		next, err := do(r, was)
		if err != nil {
			s.refuse(w, r, err)
			return
		}
		redirect(w, next)
	})
}
