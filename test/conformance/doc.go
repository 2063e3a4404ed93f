// Package conformance measures check --task and compare on a suite of small
// tasks, each done by three strategies, by real agents on a scripted model.
package conformance
