// Package languages runs one set of scenarios in Go, PHP and Python, and real Laravel and Symfony
// applications. The packages are installed outside the checkout, as a user installs them.
package languages
