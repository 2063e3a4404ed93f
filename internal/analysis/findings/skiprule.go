package findings

import "strings"

const rulePrefix = "rule "

// SkipRule records that one of the config's rules could not be evaluated on some events.
func (c *Collector) SkipRule(id, reason string) { c.Skip(rulePrefix+id, reason) }

// IsRule reports whether s is about one of the config's rules, which may therefore have
// missed a finding.
func (s Skip) IsRule() bool { return strings.HasPrefix(s.Detector, rulePrefix) }
