package llm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"tattle/internal/capture/wire"
	"tattle/internal/event"
)

// On a WebSocket, the Responses API runs several responses at once, each in a
// lane. And a client may steer a response: send input that the server holds, and
// then either answers unasked or puts before the client's next request.

// maxPending bounds the requests that wait on one WebSocket.
const maxPending = 1024

var errTooManyPending = fmt.Errorf("%w of %d unanswered requests", wire.ErrLimit, maxPending)

// steering is input that waits for the successor of a response.
type steering struct {
	previous string
	items    []item
	budget   *wire.Budget
}

func (x *exchange) steer(p *prompt) error {
	s := steering{previous: label(p.previous), budget: x.stream.budget.Part("a message", wire.MaxMessage)}
	for _, it := range p.items {
		if err := s.budget.Take(entryOverhead + len(it.text)); err != nil {
			s.budget.Close()
			return err
		}
		s.items = append(s.items, item{role: event.RoleUser, text: strings.Clone(it.text)})
	}
	x.steering = append(x.steering, s)
	return nil
}

func (x *exchange) applySteering(p *prompt) {
	var held []item
	x.steering = slices.DeleteFunc(x.steering, func(s steering) bool {
		if s.previous == p.previous {
			held = append(held, s.items...)
			s.budget.Close()
		}
		return s.previous == p.previous
	})
	p.items = slices.Insert(p.items, 0, held...)
}

// receiveInLane gives a message to the oldest reply of its lane.
func (x *exchange) receiveInLane(m wire.Message) {
	lane := gjson.GetBytes(m.Data, "stream_id").Str
	key := hashOf(lane)
	inLane := func(r *reply) bool { return r.lane == key }
	if !slices.ContainsFunc(x.replies, inLane) {
		if body := parse(m.Data); body.Get("type").Str == "response.created" {
			p := &prompt{provider: openAI, lane: lane, model: body.Get("response.model").Str}
			if len(x.steering) > 0 {
				p.previous = x.steering[0].previous
			}
			p.previous = cmp.Or(body.Get("response.previous_response_id").Str, p.previous)
			x.ask(p)
		}
	}
	if i := slices.IndexFunc(x.replies, inLane); i >= 0 {
		x.deliver(i, m)
	}
}
