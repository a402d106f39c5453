// Package compat guards what has been released: programs written against it keep
// compiling, and what it stored keeps loading and running.
package compat
