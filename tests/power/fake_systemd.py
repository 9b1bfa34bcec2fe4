"""A stand-in `systemctl` whose units are files, and which notes what it is asked to change."""

_SCRIPT = """#!/bin/sh
cd "$0.state" || exit 1
verb=$1
shift
case $verb in is-*) ;; *) echo "$verb" "$@" >> log ;; esac
[ -e "$verb.fails" ] && echo "Failed to connect to bus" >&2 && exit 1
code=0
for unit; do
    case $verb in
    is-active)
        if [ -e "$unit.draining" ]; then echo deactivating; code=3
        elif [ -e "$unit.active" ]; then echo active
        else echo inactive; code=3; fi ;;
    is-enabled) if [ -e "$unit.enabled" ]; then echo enabled; else echo disabled; code=1; fi ;;
    stop)
        rm -f "$unit.active"
        if [ -e "$unit.slow" ]; then : > "$unit.draining"; code=1; fi ;;
    start) [ "$unit" = --no-block ] || : > "$unit.active" ;;
    esac
done
exit $code
"""


class FakeSystemd:
    def __init__(self, folder):
        self._folder = folder

    def mark(self, name, state):
        """A unit as `active`, `enabled`, `slow` to stop or `draining`, or a verb as one that `fails`."""
        (path := self._folder / f"{name}.{state}").touch()
        return path

    @property
    def active(self):
        return {path.stem for path in self._folder.glob("*.active")}

    @property
    def changes(self):
        return (self._folder / "log").read_text().splitlines()


def install(folder):
    """`folder` must come first on the PATH."""
    (state := folder / "systemctl.state").mkdir(parents=True, exist_ok=True)
    (state / "log").touch()
    (folder / "systemctl").write_text(_SCRIPT)
    (folder / "systemctl").chmod(0o755)
    return FakeSystemd(state)
