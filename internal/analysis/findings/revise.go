package findings

// Revise is Raise for a cause that goes on, such as a loop: if the finding exists,
// the charge's Detail and Events replace its own.
func (d *Docket) Revise(c Charge) {
	known := d.folded[c.Rule+"\x00"+c.Cause]
	if known == nil {
		d.Raise(c)
		return
	}
	known.Detail, known.Events = c.Detail, c.Events[:min(len(c.Events), MaxEvents)]
}
