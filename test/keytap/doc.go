// Package keytap tests that the key tap reads a model call from real TLS clients, with
// each sensor.
package keytap
