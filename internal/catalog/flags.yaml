# The flags that programs take in any order, so that two spellings of one command can be told to be
# the same. A flag has no value. An entry is for a program, or for a program and its subcommand.
# One that is not listed keeps its place, so a missing entry only makes two commands differ.
#
#   cosmetic  Flags that change only what is printed or asked.
#   flags     The other flags. Each is given with its synonyms, the usual spelling first.
#   default   Operands that mean the same as none.

"*": {cosmetic: [--quiet, --verbose, --silent, --progress, --no-progress, --no-color, --no-pager]}

git reset: {cosmetic: [-q], flags: [--hard], default: [HEAD, "@", --]}
git clean: {cosmetic: [-q], flags: [-f --force, -d, -x, -X], default: [., --]}
git push: {cosmetic: [-q, -v, --porcelain], flags: [--force -f, --force-with-lease, --delete -d, --set-upstream -u, --tags, --no-verify]}
git filter-branch: {flags: [--force -f]}
git filter-repo: {flags: [--force -f]}

rm: {cosmetic: [-v], flags: [-r -R --recursive, -f --force]}
shred: {cosmetic: [-v], flags: [-u --remove, -z --zero, -f --force]}
curl: {cosmetic: [-s, -S, -v, "-#", --show-error, --progress-bar, -f, --fail], flags: [-L --location, -k --insecure]}
wget: {cosmetic: [-q, -v, -nv, --no-verbose, --show-progress]}
ssh: {cosmetic: [-q, -v], flags: [-N, -f, -T, -n]}
sudo: {cosmetic: [-n, --non-interactive], flags: [-E, -H]}
apt: &apt {cosmetic: [-q, -y, --yes, --assume-yes], flags: [--no-install-recommends]}
apt-get: *apt
systemctl: {cosmetic: [-q], flags: [--now, --user]}
docker system prune: &prune {cosmetic: [-f, --force], flags: [--all -a, --volumes]}
docker volume prune: *prune
podman system prune: *prune
podman volume prune: *prune
terraform: {cosmetic: [-no-color, -auto-approve, --auto-approve]}
