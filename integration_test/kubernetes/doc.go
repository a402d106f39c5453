// Package kubernetes checks docs/deploy/kubernetes.yaml against Kubernetes's own
// types. It is a module of its own, which keeps them out of dueq's go.mod.
package kubernetes
