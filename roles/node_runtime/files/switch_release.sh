#!/bin/sh
# Makes RELEASE, a folder under releases/, the current one, and puts each COMMAND on the path.
set -eu
release=$1
current=${release%/releases/*}/current
shift
for command in "$@"; do
    ln --symbolic --force --no-target-directory "$current/bin/$command" "/usr/local/bin/$command"
done
# Services restart when this link is newer than they are.
if [ "$(readlink "$current")" != "$release" ]; then
    ln --symbolic --force --no-target-directory "$release" "$current.new"
    mv --no-target-directory "$current.new" "$current"
    echo switched
fi
