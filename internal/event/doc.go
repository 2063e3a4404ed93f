// Package event defines the events of a run. It imports nothing else of
// tattle's, and docs/events.md is its reference.
//
// An event has a different type in each phase of its life:
//
//	Raw         what a sensor, tap or decoder saw, in the kernel's terms
//	Event       the same fact in the record's terms; what a journal stores and returns
//	Redacted    an Event whose secrets have been removed; all that a journal accepts
//	Attributed  an Event with its cause; what findings, queries and views read
//
// capture/pipeline turns a Raw into an Event, capture/redact an Event into a
// Redacted, and analysis/attribution an Event into an Attributed.
package event
