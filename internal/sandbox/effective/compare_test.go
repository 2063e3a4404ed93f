package effective

import (
	"cmp"
	"testing"

	"tattle/internal/config"
	"tattle/internal/policy"
)

func TestLaxer(t *testing.T) {
	for _, c := range []struct{ name, have, want, wantIn, fault string }{
		{name: "the same", have: "files: {deny: '**/.env', write: .}, hosts: {allow: a.test}", want: "files: {deny: '**/.env', write: .}, hosts: {allow: a.test}"},
		{name: "nothing is asked", have: "files: {deny: ~/.ssh}"},
		{name: "another spelling", have: "files: {deny: /h/p/x}", want: "files: {deny: ./x}"},
		{name: "the same words elsewhere", have: "files: {deny: ./x}", want: "files: {deny: ./x}", wantIn: "/h/q", fault: "does not deny ~/q/x"},
		{name: "a rule above", have: "files: {deny: ~/.ssh}", want: "files: {read_only: ~/.ssh/*.pub}"},
		{name: "a rule below", have: "files: {deny: ~/.ssh/id}", want: "files: {deny: ~/.ssh}", fault: "does not deny ~/.ssh"},
		{name: "a weaker rule", have: "files: {read_only: ~/.npmrc}", want: "files: {mask: ~/.npmrc}", fault: "does not mask ~/.npmrc"},
		{name: "a glob covers only what existed", have: "files: {deny: ./*.pem}", want: "files: {deny: ./a.pem}", fault: "does not deny ~/p/a.pem"},
		{name: "a rule that an exception lifts", have: "files: {deny: ~/a, allow: ~/a/b}", want: "files: {deny: ~/a/b/c, allow: ~/a/b}", fault: "does not deny ~/a/b/c"},
		{name: "read-only, as it is not writable", have: "files: {write: .}", want: "files: {read_only: ~/bin}"},
		{name: "writable in part", have: "files: {write: ~/bin/x}", want: "files: {read_only: ~/bin}", fault: "allows changes to ~/bin"},
		{name: "an exception", have: "files: {allow: ~/notes}", fault: "makes an exception for ~/notes"},
		{name: "no write list", want: "files: {write: []}", fault: "allows changes anywhere"},
		{name: "a larger workspace", have: "files: {write: .}", want: "files: {write: .}", wantIn: "/h/p/sub", fault: "allows changes in ~/p"},
		{name: "a smaller workspace", have: "files: {write: .}", want: "files: {write: .}", wantIn: "/h"},
		{name: "write_except", have: "files: {write: /tmp}", want: "files: {write: /tmp, write_except: /tmp/h}", fault: "allows changes in /tmp/h"},
		{name: "no host list", want: "hosts: {allow: []}", fault: "allows every host"},
		{name: "fewer hosts", have: "hosts: {allow: 'a.b.test:443'}", want: "hosts: {allow: '*.b.test'}"},
		{name: "more ports", have: "hosts: {allow: a.test}", want: "hosts: {allow: 'a.test:443'}", fault: "allows the host a.test"},
		{name: "a command", want: "commands: {deny: git push}", fault: `does not deny the command "git push"`},
		{name: "a smaller budget", have: "budget: {usd: 1}", want: "budget: {usd: 2}"},
		{name: "no budget", want: "budget: {time: 1m}", fault: "may take more than 1m0s"},
		{name: "sandboxes", have: "trust: {sandboxes: true}", fault: "allows nested sandboxes"},
		{name: "a socket", have: "trust: {sockets: /run/docker.sock}", fault: "trusts the socket /run/docker.sock"},
	} {
		t.Run(c.name, func(t *testing.T) {
			rooted := func(text, workspace string) Rooted {
				var parsed config.Config
				if err := parsed.Add("c.yaml", []byte("policy: {"+text+"}")); err != nil {
					t.Fatal(err)
				}
				return Rooted{parsed.Policy, policy.Roots{Home: "/h", Workspace: workspace}}
			}
			if got := Laxer(rooted(c.have, "/h/p"), rooted(c.want, cmp.Or(c.wantIn, "/h/p"))); got != c.fault {
				t.Errorf("got %q, want %q", got, c.fault)
			}
		})
	}
}
