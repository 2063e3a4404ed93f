package uprobe

import (
	"cmp"
	"fmt"

	"tattle/internal/event"
)

// An excuse says why a connection was not read, and what would help.
type excuse struct{ reason, remedy string }

const useProxy = "record with --tap proxy, adding the host to tap.hosts unless it is a well-known model's"

var (
	unknownLibrary = excuse{"uses a TLS library that the passive tap does not know", useProxy}
	otherLibrary   = excuse{"sent it past the TLS functions that were hooked", useProxy}
	tooLate        = excuse{"sent data before it could be hooked", "start it with tattle run, or " + useProxy}
	midstream      = excuse{"was past the handshake when the tap first saw it", "start it with tattle run"}
	unframed       = excuse{"sent cipher text that the tap could not follow", useProxy}
	quic           = excuse{"speaks QUIC, which no tap reads", "turn HTTP/3 off in that program"}
	privileged     = excuse{"has rights that the run's user lacks, so it is never tapped", "run it without setuid, sudo or capabilities"}
)

func unhookable(err error) excuse {
	return excuse{fmt.Sprintf("could not be hooked (%v)", err), useProxy}
}

func (t *tracker) unread(s *stream, remote, program string, why excuse) {
	target := cmp.Or(s.Host, remote)
	t.report(&event.Raw{
		Kind: event.Gap, Op: event.Unread, Target: target, Host: s.Host,
		PID: s.PID, Socket: s.Socket, Local: s.Local,
		Reason: fmt.Sprintf("a connection to %s was not read: %s %s",
			event.Escape(target), event.Escape(cmp.Or(program, fmt.Sprint("process ", s.PID))), why.reason),
		Remedy: why.remedy,
	})
}
