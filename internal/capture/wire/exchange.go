package wire

// exchangeOverhead is reserved for each open exchange, to bound their number.
const exchangeOverhead = 4 << 10

// An exchange is the state of one request and its response, in HTTP/1.1 or HTTP/2.
type exchange struct {
	handler Exchange
	request *Request
	budget  *Budget

	requestBody  *bodyDecoder // nil once the request is complete
	responseBody *bodyDecoder // nil unless the response's body is wanted
	response     *Response

	responseDone bool // the response is complete
	ended        bool
}

func (s *parseState) begin(request *Request) (*exchange, error) {
	x := &exchange{request: request, budget: s.budget.Child("a connection", MaxConn)}
	if err := x.budget.Reserve(exchangeOverhead + len(request.Path) + request.Header.size()); err != nil {
		return nil, err
	}
	x.handler = s.observer.Begin(request)
	x.requestBody = newBodyDecoder(request.Header, x.budget, newWholeBody(x.budget, x.handler.Send))
	return x, nil
}

func (x *exchange) requestDone() bool { return x.requestBody == nil }

// send and receive take the bytes of the request's and the response's body. They never
// fail: a body that cannot be decoded is reported in a Message, and parsing goes on.
func (x *exchange) send(p []byte) error {
	x.requestBody.write(p)
	return nil
}

func (x *exchange) receive(p []byte) error {
	x.responseBody.write(p)
	return nil
}

func (x *exchange) respond(response *Response) error {
	if x.ended {
		return nil
	}
	if err := x.budget.Reserve(response.Header.size()); err != nil {
		return err
	}
	x.response = response
	if x.handler.Respond(response) && !response.WebSocket {
		x.responseBody = newBodyDecoder(response.Header, x.budget, newFormatSniffer(response.Header, x.budget, x.handler.Receive))
	}
	return nil
}

func (x *exchange) finishRequest() {
	x.requestBody.close(nil)
	if x.requestBody = nil; x.responseDone {
		x.end(nil)
	}
}

func (x *exchange) finishResponse() {
	x.responseBody.close(nil)
	if x.responseBody, x.responseDone = nil, true; x.requestDone() {
		x.end(nil)
	}
}

func (x *exchange) end(err error) {
	if x.ended {
		return
	}
	x.ended = true
	x.requestBody.close(err)
	x.responseBody.close(err)
	x.requestBody, x.responseBody = nil, nil
	x.handler.End(err)
	x.budget.Close()
}
