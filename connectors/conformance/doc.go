// Package conformance is the tests that every connector must pass, in this
// process and behind a node. A new connector adds itself to systems_test.go.
package conformance
