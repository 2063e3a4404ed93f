package wire

// exchangeOverhead is charged for each open exchange, to bound their number.
const exchangeOverhead = 4 << 10

// An exchange follows one request and its response, whatever carries them.
type exchange struct {
	to      Exchange
	request *Request
	budget  *Budget

	upload   *body // nil once the request is whole
	download *body // nil unless the response's body is wanted
	response *Response

	answered bool // the response is whole
	ended    bool
}

func (s *session) begin(request *Request) (*exchange, error) {
	x := &exchange{request: request, budget: s.budget.Part("a connection", MaxConn)}
	if err := x.budget.Take(exchangeOverhead + len(request.Path) + request.Header.size()); err != nil {
		return nil, err
	}
	x.to = s.observer.Begin(request)
	x.upload = newBody(request.Header, x.budget, newUpload(x.budget, x.to.Send))
	return x, nil
}

func (x *exchange) sent() bool { return x.upload == nil }

// send and receive never fail: a body that cannot be read spoils only itself.
func (x *exchange) send(p []byte) error {
	x.upload.write(p)
	return nil
}

func (x *exchange) receive(p []byte) error {
	x.download.write(p)
	return nil
}

func (x *exchange) respond(response *Response) error {
	if x.ended {
		return nil
	}
	if err := x.budget.Take(response.Header.size()); err != nil {
		return err
	}
	x.response = response
	if x.to.Respond(response) && !response.WebSocket {
		x.download = newBody(response.Header, x.budget, newDownload(response.Header, x.budget, x.to.Receive))
	}
	return nil
}

func (x *exchange) finishRequest() {
	x.upload.close(nil)
	if x.upload = nil; x.answered {
		x.end(nil)
	}
}

func (x *exchange) finishResponse() {
	x.download.close(nil)
	if x.download, x.answered = nil, true; x.sent() {
		x.end(nil)
	}
}

func (x *exchange) end(err error) {
	if x.ended {
		return
	}
	x.ended = true
	x.upload.close(err)
	x.download.close(err)
	x.upload, x.download = nil, nil
	x.to.End(err)
	x.budget.Close()
}
