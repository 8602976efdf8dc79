# Commits everything. The same files always give the same bytes in .git.
set -e
export GIT_AUTHOR_DATE=2026-01-01T00:00:00Z GIT_COMMITTER_DATE=2026-01-01T00:00:00Z
git add -A
git -c user.name=mender -c user.email=mender@example.com -c maintenance.auto=false commit -q -m "$1"
git read-tree HEAD # drops the files' times and inodes from the index
