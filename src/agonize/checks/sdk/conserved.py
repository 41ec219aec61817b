"""Counters and lists change by what was asked for: no less, and no more."""

import collections
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from agonize.checks.sdk.sidecar import Debt, SidecarCheck, allocates
from agonize.history.events import GameServerSeen
from agonize.history.objects import Counter, ValueList
from agonize.model.coverage import follows_directly
from agonize.model.disruptions import Disruption
from agonize.model.sidecar.calls import Call


@dataclass(slots=True)
class _Account:
    """The SDK's share of one counter or list. An allocation's share is judged by allocation-stored."""

    last_call: Call | None = None
    closed: bool = False  # nothing more can be deduced about it
    # What calls have asked for and no write has used yet: units "up" and "down", or a list's (verb, value).
    credit: collections.Counter[str | tuple[str, str]] = field(default_factory=collections.Counter)
    unwritten: int = 0  # acknowledged increments, less those written
    batch: list[int] = field(default_factory=list)  # those acknowledged since all had last been written
    kill: Disruption | None = None  # it closed the account, and the watch may yet show the sidecar's last write
    unsure: int = 0  # calls that are open, or whose outcome is unknown
    hidden: bool = False
    # The sidecar refuses what would pass a bound, so it truncates only where an allocation pushed the same way.
    pushed: set[str] = field(default_factory=set)
    touched: set[str] = field(default_factory=set)

    def touch(self, counter: Counter) -> None:
        if counter.count <= 0:
            self.touched.add("down")
        if counter.count >= counter.capacity:
            self.touched.add("up")
        self.closed |= not 0 <= counter.count <= counter.capacity

    def owe(self, amount: int) -> None:
        self.unwritten += amount
        if not self.unwritten:
            self.batch.clear()

    @property
    def unwritten_calls(self) -> int:
        """Batches are written in order, so these are the last calls, which add up to what is missing."""
        totals = itertools.accumulate(reversed(self.batch))
        return next((count for count, total in enumerate(totals, 1) if total == self.unwritten), 0)

    @property
    def truncated(self) -> bool:
        return _direction(self.unwritten) in self.pushed & self.touched


class CountersConserved(SidecarCheck):
    name = "counters-conserved"
    promise = "Each SDK update of a counter or list is applied exactly once, and undoes nobody else's."

    def __init__(self) -> None:
        super().__init__()
        self._accounts: dict[str, dict[tuple[str, str], _Account]] = {}

    def asked(self, call: Call, server: GameServerSeen) -> None:
        if call.kind not in ("counter", "list") or call.verb == "get":
            return
        account = self._account(call.uid, call.kind, call.name)
        self._write_off(account)
        account.last_call = call
        account.unsure += 1
        account.credit.update(_credit(call))
        if call.kind == "counter" and (counter := (server.object.status.counters or {}).get(call.name)):
            account.touch(counter)
        if call.verb == "set" and (call.kind == "list" or call.body.keys() & {"count", "capacity"}):
            account.closed = True

    def answered(self, call: Call) -> None:
        account = self._accounts.get(call.uid, {}).get((call.kind, call.name))
        if account is None or call.verb == "get" or not (call.acknowledged or call.refused):
            return
        account.unsure -= 1
        if call.refused:
            account.credit.subtract(_credit(call))
        elif not account.closed or account.kill:
            self.judged()
            account.batch.append(call.delta)
            account.owe(call.delta)
            account.last_call = call

    def changed(self, before: GameServerSeen, after: GameServerSeen) -> None:
        old, new = before.object.status, after.object.status
        if not (new.counters or new.lists):
            return
        uid = after.object.metadata.uid
        if not follows_directly(after) and allocates(before.object, after.object):
            for account in self._accounts.get(uid, {}).values():
                account.hidden |= account.last_call is not None
        for name, counter in (new.counters or {}).items():
            if (old_counter := (old.counters or {}).get(name, counter)) != counter:
                self._follow_counter(name, self._account(uid, "counter", name), old_counter, counter, before, after)
        for name, values in (new.lists or {}).items():
            if (old_values := (old.lists or {}).get(name, values)) != values:
                self._follow_list(name, self._account(uid, "list", name), old_values, values, before, after)

    def edited(self, uid: str, patch: Any) -> None:
        for kind, name in self.holdings_reached_by(uid, patch):
            self._account(uid, kind, name).closed = True

    def restarted(self, uid: str, kill: Disruption | None) -> None:
        for account in self._accounts.get(uid, {}).values():
            if account.last_call and not account.closed:
                account.closed, account.kill = True, kill

    def forget(self, uid: str) -> None:
        for account in self._accounts.pop(uid, {}).values():
            self._write_off(account)

    def debts(self) -> Iterator[Debt]:
        for uid, accounts in self._accounts.items():
            for (_, name), account in accounts.items():
                if account.closed or account.unsure or not account.unwritten or not account.last_call:
                    continue
                if account.hidden or not account.truncated:
                    what = f"a change of {account.unwritten:+} to counter {name}, which its SDK acknowledged"
                    yield Debt(self.servers[uid], what, account.last_call.events, account.hidden)

    def _write_off(self, account: _Account) -> None:
        if account.kill and account.last_call and not account.hidden:
            self.lost(account.last_call.ref, account.kill, account.unwritten_calls)
        account.kill = None

    def _account(self, uid: str, kind: str, name: str) -> _Account:
        accounts = self._accounts.setdefault(uid, {})
        return accounts.get((kind, name)) or accounts.setdefault((kind, name), _Account())

    def _follow_counter(
        self, name: str, account: _Account, old: Counter, new: Counter, before: GameServerSeen, after: GameServerSeen
    ) -> None:
        change = new.count - old.count
        if account.last_call:
            account.touch(new)
        if allocates(before.object, after.object):
            if change:
                account.pushed.add(_direction(change))
            if new.capacity < old.capacity:
                account.pushed.add("up")
        elif account.kill:
            account.owe(-change)
        elif account.last_call and change and not account.closed:
            account.owe(-change)
            account.credit[_direction(change)] -= abs(change)
            if account.credit[_direction(change)] < 0:
                finding = f"counter {name} went from {old.count} to {new.count}, further than was asked for"
                lost = self.faults.reply_lost(
                    after.object, min(account.last_call.invoked.time, before.time), after.time
                )
                self._report(
                    account, account.last_call, finding, before, after, "lost-reply-repeats-count" if lost else None
                )

    def _follow_list(
        self,
        name: str,
        account: _Account,
        old: ValueList,
        new: ValueList,
        before: GameServerSeen,
        after: GameServerSeen,
    ) -> None:
        if account.closed or not account.last_call or allocates(before.object, after.object):
            return
        had, has = set(old.values or ()), set(new.values or ())
        for verb, told, values in (("remove", "lost", had - has), ("add", "gained", has - had)):
            for value in sorted(values):
                account.credit[verb, value] -= 1
                if account.credit[verb, value] < 0:
                    finding = f"list {name} {told} {value}, which no pending call asked for"
                    self._report(account, account.last_call, finding, before, after)
                    return
                if account.credit[verb, value] == 0:
                    del account.credit[verb, value]

    def _report(
        self,
        account: _Account,
        call: Call,
        finding: str,
        before: GameServerSeen,
        after: GameServerSeen,
        known_fault: str | None = None,
    ) -> None:
        account.closed = True
        self.violated(
            call.ref, f"On GameServer {call.ref}, {finding}.", call.invoked, before, after, known_fault=known_fault
        )


def _direction(change: int) -> str:
    return "up" if change > 0 else "down"


def _credit(call: Call) -> dict[str | tuple[str, str], int]:
    if call.kind == "counter":
        return {_direction(call.delta): abs(call.delta)}
    return {(call.verb, call.value): 1}
