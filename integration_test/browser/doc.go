// Package browser tests the dashboard in Chromium. It also makes its pictures:
//
//	go test ./integration_test/browser -run TestPicture -picture "$PWD/docs/dashboard.png"
//	go test ./integration_test/browser -run TestEveryPage -shots DIR
package browser
