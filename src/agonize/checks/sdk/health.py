"""Health checks fail a game that has stopped pinging: never too early, and never too late."""

import math
from collections.abc import Iterator

from agonize.checks.eventual import EventualCheck, Standing
from agonize.checks.sdk.modelled import sidecars_own
from agonize.history.events import Event, SdkCall
from agonize.model.sidecar.game_logs import GameLog, GameLogs, Move, Silence
from agonize.model.sidecar.sidecars import Sidecars
from agonize.model.stamps import seconds

# The API server's clock is not the node's, and the kubelet counts whole seconds.
_START_ERROR = 3.0
# How late the kubelet may be with its first probe, which starts the sidecar's checks.
_PROBE_SLACK = 3.0


class HealthOnTime(EventualCheck):
    name = "health-on-time"
    promise = (
        "A GameServer fails its health checks once its game has missed failureThreshold periods in a row after the "
        "initial delay, and not before."
    )
    consults = (GameLogs, Sidecars)

    def __init__(self) -> None:
        super().__init__()
        self.view[GameLogs].when_complete.append(self._judge_log)

    def finish(self) -> None:
        for log in self.view[GameLogs]:
            self._judge_log(log)

    def standings(self) -> Iterator[Standing]:
        for log in self.view[GameLogs]:
            server = log.server.object
            if log.health.disabled or log.server.gone or not server.live or server.status.state == "Unhealthy":
                continue
            if standing := self._after_a_silence(log) or self._after_a_command(log):
                if not log.is_probed:
                    standing.skip = "the game has a liveness probe of its own, which switches the checks off"
                elif log.sidecar_restarted or log.other_callers:
                    standing.skip = "the sidecar restarted, or had other callers"
                yield standing

    def _after_a_silence(self, log: GameLog) -> Standing | None:
        silence = next((each for each in log.silences if each.last_sign and self._too_long(log, each)), None)
        if silence is None or silence.last_ping is None or silence.last_sign is None:
            return None
        length = silence.last_sign.start - silence.last_ping.end
        return self._lapse(
            log, f"sent no ping for {length:.1f} s", silence.last_ping, silence.next_ping or silence.last_sign
        )

    def _too_long(self, log: GameLog, silence: Silence) -> bool:
        """The sidecar was running for long enough to count every failure, wherever its periods began."""
        health, ping, sign = log.health, silence.last_ping, silence.last_sign
        if ping is None or sign is None:
            return False
        started = log.latest_node_time(log.running_since, self.coverage.header.started)
        checking_from = started + health.initial_delay_seconds + _PROBE_SLACK
        due = max(ping.end, checking_from) + (health.failure_threshold + 1) * health.period_seconds
        return sign.start > due + sum(silence.lulls)

    def _after_a_command(self, log: GameLog) -> Standing | None:
        command = log.muted_by
        if command is None or log.running_since == math.inf:
            return None
        health = log.health
        standing = self._lapse(log, "has stopped pinging", command)
        start = max(command.time, log.running_since + health.initial_delay_seconds)
        standing.not_before = max(standing.not_before, start + (health.failure_threshold + 1) * health.period_seconds)
        standing.awaited = False
        return standing

    def _lapse(self, log: GameLog, reason: str, *causes: Event) -> Standing:
        server = log.server.object
        lapse = f"GameServer {server.ref} is still {server.status.state} although its game {reason}, {_limits(log)}"
        return sidecars_own(self.view, log.server, lapse, causes)

    def too_young(self, standing: Standing) -> None:
        self.not_judged("the test ended before the health checks could fail")

    def _judge_log(self, log: GameLog) -> None:
        failure = next((move for move in log.moves if move.after.object.status.state == "Unhealthy"), None)
        if failure:
            self._judge_failure(log, failure)
        elif not log.health.disabled:
            for _ in (each for each in log.silences if each.last_ping and each.next_ping):
                self.judged()

    def _judge_failure(self, log: GameLog, move: Move) -> None:
        if not (log.begun or log.health.disabled):
            self.not_judged("the game keeps no log of its pings")
            return
        self.judged()
        if flaw := self._too_early(log, move):
            ref, (reason, *pings) = move.after.object.ref, flaw
            self.violated(ref, f"The sidecar of GameServer {ref} marked it Unhealthy {reason}.", *pings, *move)

    def _too_early(self, log: GameLog, move: Move) -> tuple[str, *tuple[SdkCall, ...]] | None:
        health = log.health
        if health.disabled:
            return ("although its health checks are off",)
        latest = log.latest_node_time(move.after.time, self.coverage.header.started)
        created = seconds(move.after.object.metadata.creation_timestamp) or -math.inf
        allowed = health.failure_threshold * health.period_seconds
        # The first check comes after the initial delay, and may count a failure at once.
        earliest = created - _START_ERROR + max(allowed, health.initial_delay_seconds + allowed - health.period_seconds)
        if latest < earliest:
            delay = f"an initial delay of {health.initial_delay_seconds} s"
            return (f"{latest - created:.0f} s after its creation, with {delay}, {_limits(log)}",)
        opening, *silences = (each for each in log.silences if each.start < latest)
        worst = max(silences, key=lambda each: each.length(latest), default=None)
        if worst is None or worst.length(latest) > allowed or opening.end > earliest:
            return None
        longest = max(worst.length(latest), health.period_seconds)
        reason = f"although its game had never gone more than {longest:.1f} s without a ping, {_limits(log)}"
        return reason, *filter(None, (worst.last_ping, worst.next_ping))


def _limits(log: GameLog) -> str:
    return f"under a failureThreshold of {log.health.failure_threshold} and a period of {log.health.period_seconds} s"
