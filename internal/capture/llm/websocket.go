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

// On a WebSocket, the Responses API runs several responses at once, and tells them
// apart by stream_id. A client may also steer a response, by sending input while it
// runs. The server holds that input, and either starts a new response for it or
// prepends it to the client's next request.

// maxPending bounds the requests that wait on one WebSocket.
const maxPending = 1024

var errTooManyPending = fmt.Errorf("%w of %d unanswered requests", wire.ErrLimit, maxPending)

// steering is input that the server holds for the response after previous.
type steering struct {
	previous string
	items    []item
	budget   *wire.Budget
}

func (x *exchange) steer(p *prompt) error {
	s := steering{previous: detachName(p.previous), budget: x.stream.budget.Child("a message", wire.MaxMessage)}
	for _, it := range p.items {
		if err := s.budget.Reserve(entryOverhead + len(it.text)); err != nil {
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

// receiveMultiplexed gives a message to the oldest reply with its stream_id. If
// there is none, the server has started a response by itself, which begins a turn.
func (x *exchange) receiveMultiplexed(m wire.Message) {
	id := gjson.GetBytes(m.Data, "stream_id").Str
	key := hashOf(id)
	inStream := func(r *reply) bool { return r.streamID == key }
	// If a response's last event was malformed, it ends when the next one begins.
	if i := slices.IndexFunc(x.replies, inStream); i >= 0 && x.replies[i].malformed && x.replies[i].id != "" && parse(m.Data).Get("type").Str == "response.created" {
		x.replies[i].end(nil)
		x.replies = slices.Delete(x.replies, i, i+1)
	}
	if !slices.ContainsFunc(x.replies, inStream) {
		if body := parse(m.Data); !body.Exists() && !isNotice(m) {
			x.gap(event.Unread, errMalformed)
		} else if body.Get("type").Str == "response.created" {
			p := &prompt{provider: openAI, streamID: id, model: body.Get("response.model").Str}
			if len(x.steering) > 0 {
				p.previous = x.steering[0].previous
			}
			p.previous = cmp.Or(body.Get("response.previous_response_id").Str, p.previous)
			x.beginTurn(p)
		}
	}
	if i := slices.IndexFunc(x.replies, inStream); i >= 0 {
		x.deliver(i, m)
	}
}
