package event

import (
	"bytes"
	"encoding/json"
	"strconv"
	"unicode/utf8"
)

// AppendJSON appends e as one line of JSON, without the newline. The bytes are
// those of encoding/json, which is called only for what is rare: nearly every
// event is a few numbers and plain strings. The fields are listed by hand, so that
// an empty one costs one comparison; FuzzJSON checks the list against Fields.
func (e *Event) AppendJSON(b []byte) ([]byte, error) {
	w := encoder{b: b}
	w.putNumber(`{"seq":`, e.Seq)
	w.b, _ = e.Time.AppendText(append(w.b, `,"time":"`...))
	w.putText(`","kind":`, string(e.Kind))
	w.putText(`,"op":`, string(e.Op))
	w.text(`,"target":`, e.Target)

	w.text(`,"typed":`, e.Typed)
	w.text(`,"dest":`, e.Dest)
	w.flag(`,"created":true`, e.Created)
	w.flag(`,"truncated":true`, e.Truncated)
	w.flag(`,"inferred":true`, e.Inferred)
	w.flag(`,"io_uring":true`, e.IOUring)
	w.text(`,"mode":`, e.Mode)
	w.number(`,"waited_ns":`, e.Waited)
	w.text(`,"holds":`, e.Holds)

	w.text(`,"file_type":`, string(e.FileType))
	w.text(`,"perm":`, e.Perm)
	w.text(`,"owner":`, e.Owner)
	w.text(`,"points_to":`, e.PointsTo)
	w.text(`,"inode":`, e.Inode)
	w.number(`,"links":`, int64(e.Links))
	w.number(`,"size":`, e.Size)
	w.number(`,"mtime_ns":`, e.MTime)
	w.text(`,"hash":`, e.Hash)
	w.flag(`,"kept":true`, e.Kept)
	w.flag(`,"in_git":true`, e.InGit)
	w.text(`,"moved_from":`, e.MovedFrom)
	w.text(`,"names":`, e.Names)

	texts(&w, `,"keys":`, e.Keys)
	list(&w, `,"reverts":`, e.Reverts)

	w.number(`,"pid":`, int64(e.PID))
	w.number(`,"proc":`, int64(e.Proc))
	w.text(`,"error":`, e.Error)
	w.flag(`,"blocked":true`, e.Blocked)
	w.number(`,"count":`, e.Count)
	w.flag(`,"cut":true`, e.Cut)
	w.text(`,"detail":`, e.Detail)
	w.flag(`,"unverified":true`, e.Unverified)

	w.number(`,"parent":`, int64(e.Parent))
	w.number(`,"ppid":`, int64(e.PPID))
	texts(&w, `,"argv":`, e.Argv)
	w.text(`,"script":`, e.Script)
	w.text(`,"cwd":`, e.Cwd)
	w.number(`,"uid":`, int64(e.UID))
	texts(&w, `,"stdio":`, e.Stdio)
	if e.Exit != nil {
		w.putNumber(`,"exit":`, int64(*e.Exit))
	}
	w.text(`,"signal":`, e.Signal)

	w.number(`,"conn":`, e.Conn)
	w.text(`,"host":`, e.Host)
	w.number(`,"port":`, int64(e.Port))
	w.text(`,"proto":`, e.Proto)
	w.text(`,"local":`, e.Local)
	texts(&w, `,"addrs":`, e.Addrs)
	w.number(`,"sent":`, e.Sent)
	w.number(`,"received":`, e.Received)
	w.number(`,"status":`, int64(e.Status))
	w.number(`,"sent_so_far":`, e.SentSoFar)
	w.number(`,"received_so_far":`, e.ReceivedSoFar)

	w.text(`,"provider":`, e.Provider)
	w.number(`,"exchange":`, int64(e.Exchange))
	w.number(`,"follows":`, int64(e.Follows))
	w.flag(`,"stream":true`, e.Stream)
	list(&w, `,"messages":`, e.Messages)
	texts(&w, `,"tools":`, e.Tools)
	w.text(`,"text":`, e.Text)
	w.text(`,"thinking":`, e.Thinking)
	list(&w, `,"calls":`, e.Calls)
	w.text(`,"stop":`, e.Stop)
	if e.Usage != nil {
		w.putAny(`,"usage":`, e.Usage)
	}
	w.text(`,"server":`, e.Server)
	w.text(`,"id":`, e.ID)
	w.text(`,"name":`, e.Name)
	list(&w, `,"arguments":`, e.Arguments)

	w.text(`,"reason":`, e.Reason)
	w.text(`,"remedy":`, e.Remedy)

	w.number(`,"format":`, int64(e.Format))
	w.text(`,"version":`, e.Version)
	w.text(`,"machine":`, e.Machine)
	w.text(`,"sensor":`, e.Sensor)
	w.text(`,"tap":`, e.Tap)
	w.text(`,"content":`, e.Content)
	w.text(`,"undo":`, e.Undo)
	w.text(`,"home":`, e.Home)
	w.text(`,"workspace":`, e.Workspace)
	if len(e.Dirs) > 0 {
		w.putAny(`,"dirs":`, e.Dirs)
	}
	if len(e.Labels) > 0 {
		w.putAny(`,"labels":`, e.Labels)
	}
	list(&w, `,"config":`, e.Config)
	if len(e.Digests) > 0 {
		w.putAny(`,"digests":`, e.Digests)
	}
	list(&w, `,"descriptors":`, e.Descriptors)
	w.flag(`,"counts_datagrams":true`, e.CountsDatagrams)
	w.flag(`,"passwordless_sudo":true`, e.PasswordlessSudo)
	w.text(`,"container_socket":`, e.ContainerSocket)
	list(&w, `,"secrets":`, e.Secrets)
	return append(w.b, '}'), w.err
}

// AppendJSON is Event.AppendJSON, with the members of Attribution at the end.
func (e *Attributed) AppendJSON(b []byte) ([]byte, error) {
	b, err := e.Event.AppendJSON(b)
	w := encoder{b: b[:len(b)-len("}")], err: err}
	w.text(`,"cause":`, string(e.Cause))
	w.text(`,"call":`, e.Call)
	texts(&w, `,"evidence":`, e.Evidence)
	w.text(`,"agent":`, e.Agent)
	w.number(`,"turn":`, int64(e.Turn))
	return append(w.b, '}'), w.err
}

// An encoder's put methods write a key and its value. The others leave out
// what is empty, and are small enough to be inlined.
type encoder struct {
	b   []byte
	err error
}

func (w *encoder) text(key, s string) {
	if s != "" {
		w.putText(key, s)
	}
}

func (w *encoder) number(key string, n int64) {
	if n != 0 {
		w.putNumber(key, n)
	}
}

func (w *encoder) flag(member string, set bool) {
	if set {
		w.b = append(w.b, member...)
	}
}

func texts[S ~string](w *encoder, key string, values []S) {
	if len(values) > 0 {
		putTexts(w, key, values)
	}
}

func list[L ~[]T, T any](w *encoder, key string, values L) {
	if len(values) > 0 {
		w.putAny(key, values)
	}
}

func (w *encoder) putNumber(key string, n int64) {
	w.b = strconv.AppendInt(append(w.b, key...), n, 10)
}

func (w *encoder) putText(key, s string) {
	if plainPrefix(s) < len(s) {
		w.putAny(key, s)
		return
	}
	w.b = append(append(append(append(w.b, key...), '"'), s...), '"')
}

func putTexts[S ~string](w *encoder, key string, values []S) {
	w.b = append(w.b, key...)
	before := "["
	for _, s := range values {
		w.putText(before, string(s))
		before = ","
	}
	w.b = append(w.b, ']')
}

func (w *encoder) putAny(key string, value any) {
	buf := bytes.NewBuffer(append(w.b, key...))
	enc := json.NewEncoder(buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(value); err != nil {
		w.err = err
		return
	}
	w.b = buf.Bytes()[:buf.Len()-1]
}

// isPlain is true for the bytes that need no escaping in a JSON string.
var isPlain = func() (table [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// plainPrefix returns how many bytes at the start of s are plain.
func plainPrefix(s string) int {
	for i := range len(s) {
		if !isPlain[s[i]] {
			return i
		}
	}
	return len(s)
}
