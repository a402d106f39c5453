package pages

import (
	"net/http"
	"strconv"
)

// rowsShown is how many queues, workers or recurring jobs a page has.
const rowsShown = 50

// A paging is the navigation between pages of rows that are all in memory, but too many for one
// page.
type paging struct {
	From, To, Total int
	Previous, Next  string
}

// pageOf returns the rows of the page that r asks for, or of the nearest one.
// The paging is nil if all rows fit.
func pageOf[T any](r *http.Request, address string, rows []T) ([]T, *paging) {
	if len(rows) <= rowsShown {
		return rows, nil
	}
	last := (len(rows) + rowsShown - 1) / rowsShown
	n, _ := strconv.Atoi(r.URL.Query().Get("page")) // anything else is the first
	n = min(max(n, 1), last)
	p := &paging{From: (n-1)*rowsShown + 1, To: min(n*rowsShown, len(rows)), Total: len(rows)}
	if n > 1 {
		p.Previous = link(address, "page", strconv.Itoa(n-1))
	}
	if n < last {
		p.Next = link(address, "page", strconv.Itoa(n+1))
	}
	return rows[p.From-1 : p.To], p
}
