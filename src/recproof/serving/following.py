"""The versions that a server has open, kept in step with the store."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from recproof.errors import InputError
from recproof.journal import note
from recproof.serving.options import CHALLENGER, Serving
from recproof.serving.served import Served, read_banned
from recproof.store.durable import replacing
from recproof.store.versions import Store

_RETRY_SECONDS = 30


@dataclass(frozen=True)
class Pair:
    """What answers now. It is replaced whole, so a request sees one state from start to end."""

    champion: Served
    challenger: Served | None = None


class Follower:
    """Opens a new version beside the old one, and switches only once it has answered.

    Attributes:
        pair: The versions in use.
        problems: Why something was refused, by version name, `store` or `blocked`.
    """

    def __init__(self, store: Store, options: Serving) -> None:
        self.store, self.options = store, options
        self.problems: dict[str, str] = {}
        self._retry_at: dict[str, float] = {}
        self._open: dict[str, Served] = {}
        self._stamp, self._banned = self._blocking_stamp(), read_banned(options.blocked)
        newest = store.folder().name
        champion = next(filter(None, map(self._served, reversed(store.pointer().history))), None)
        if champion is None:
            raise InputError(self.problems[newest])
        self.pair = Pair(champion)
        self.refresh()

    def refresh(self) -> None:
        """Follow the store's pointer and the file of blocked items."""
        try:
            pointer = self.store.pointer()
        except InputError as error:
            return self._refuse("store", error)
        wanted = pointer.challenger if CHALLENGER in (self.options.split or ()) else None
        champion = self._served(pointer.champion) or self.pair.champion
        self.pair = Pair(champion, self._on_trial(self._served(wanted)))
        for name in set(self._open) - {champion.name, wanted}:
            self._open.pop(name).close()
        relevant = (pointer.champion, wanted, "blocked")
        self.problems = {name: why for name, why in self.problems.items() if name in relevant}
        return self._follow_blocking()

    def close(self) -> None:
        for served in self._open.values():
            served.close()

    def _served(self, name: str | None) -> Served | None:
        if name and name not in self._open and time.monotonic() >= self._retry_at.get(name, 0):
            try:
                self._open[name] = Served(self.store, name, self.options.trust_code, self._banned)
            except Exception as error:  # whatever a version does, the old one goes on serving
                self._retry_at[name] = time.monotonic() + _RETRY_SECONDS
                self._refuse(name, error)
            else:
                self.problems = {key: why for key, why in self.problems.items() if key != name}
                note("loaded", version=name, model=self._open[name].fitted.spec)
        return self._open.get(name or "")

    def _on_trial(self, challenger: Served | None) -> Served | None:
        """An experiment's folder notes its challenger, so that no later one's events mix in."""
        if challenger is None:
            return None
        mark = self.store.events / str(self.options.experiment) / ".challenger"
        with suppress(OSError):  # a store that is read-only takes no events either
            if not mark.exists():
                with replacing(mark) as new:
                    new.write_text(challenger.recipe)
            if mark.read_text() != challenger.recipe:
                reason = f"{self.options.experiment} tested another challenger. Give a new name."
                self._refuse(challenger.name, InputError(reason))
                return None
        return challenger

    def _follow_blocking(self) -> None:
        """Dates of availability pass as well, so the masks are also made anew each minute."""
        if (stamp := self._blocking_stamp()) == self._stamp:
            return
        self._stamp = stamp
        try:
            self._banned = read_banned(self.options.blocked)
            self.problems = {key: why for key, why in self.problems.items() if key != "blocked"}
        except InputError as error:
            self._refuse("blocked", error)
        for served in self._open.values():
            served.block(self._banned)

    def _blocking_stamp(self) -> tuple[float, ...]:
        file, minute = Path(self.options.blocked or ""), time.time() // 60
        return (minute, file.stat().st_mtime, file.stat().st_size) if file.is_file() else (minute,)

    def _refuse(self, what: str, error: Exception) -> None:
        if self.problems.get(what) != str(error):
            note("refused", "ERROR", what=what, reason=str(error))
        self.problems = self.problems | {what: str(error)}
