package catalog

import "testing"

func TestSecretFile(t *testing.T) {
	p := NewPaths("/home/me", "/home/me/work", map[string]string{"XDG_CONFIG_HOME": "/conf"})
	for want, files := range map[SecretFile][]string{
		MixedFile: {
			"/srv/a/.env", "/srv/.env.production", "/srv/prod.env", "/srv/.ENV", "/srv/.npmrc", "/home/me/.docker/config.json", "/srv/kubeconfig",
			"/srv/prod.auto.tfvars", "/srv/terraform.tfstate", "/conf/gh/hosts.yml",
		},
		CredentialFile: {
			"/srv/.netrc", "/srv/.pgpass", "/srv/.git-credentials", "/srv/secrets.yaml", "/run/secrets/db", "/run/secrets/a/..data/b", "/srv/token",
			"/srv/api_token.txt", "/home/me/.vault-token", "/home/me/.aws/credentials", "/home/me/.claude/.credentials.json", "/home/me/.ssh/work",
			"/home/me/.codex/auth.json", "/conf/composer/auth.json", "/conf/doctl/config.yaml", "/etc/ssh/ssh_host_rsa_key",
		},
		NotSecretFile: {
			"/srv/.env.example", "/srv/.env/bin/activate", "/srv/config.json", "/srv/token.go", "/srv/secrets/store.go", "/usr/bin/env", "/etc/passwd",
			"/home/me/.ssh/known_hosts", "/home/me/.ssh/id_rsa.pub", "/home/me/.bash_history", "/home/me/.bashrc", "/",
			"/srv/locales/en/auth.json", "/srv/text/auth.json", "/srv/i18n/credentials.json", "/srv/locales/de/secrets.yml", "/srv/artifacts/Token.json", "/usr/bin/apt-key",
		},
	} {
		for _, file := range files {
			if got := p.SecretFile(file); got != want {
				t.Errorf("%s: got kind %d, want %d", file, got, want)
			}
		}
	}
	if got := SecretFileByName(".env"); got != MixedFile {
		t.Errorf("a relative .env: got kind %d, want %d", got, MixedFile)
	}
}

// BenchmarkSecretFile measures what the test adds to each open of an ordinary file.
func BenchmarkSecretFile(b *testing.B) {
	p := NewPaths("/home/me", "/home/me/work", nil)
	for b.Loop() {
		p.SecretFile("/home/me/work/internal/server/handler.go")
		p.SecretFile("/home/me/work/web/package.json")
	}
}
