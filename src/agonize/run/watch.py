"""Recording a cluster that somebody else drives, for `agonize watch`."""

import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from agonize.checks.catalog import CHECKS
from agonize.cluster.kube import NAMESPACES, ApiError, Home, Kube
from agonize.cluster.provider import Cluster, Launch, launch_inside
from agonize.cluster.signals import Terminated, termination_interrupts, uninterrupted
from agonize.errors import CannotWrite
from agonize.history.events import Broken, Settled
from agonize.history.standin import caveat_for
from agonize.install.deployed import DeployedController, find_controller, observed_header
from agonize.install.installation import api_errors_explained
from agonize.record.pod_logs import PanicFinder
from agonize.record.recorder import Recorder, RecordingFailed
from agonize.record.watch import cluster_sources
from agonize.report.files import HISTORY_FILE
from agonize.report.terminal import TerminalProgress, say_aside, warn
from agonize.report.text import shown_path
from agonize.run.folder import RunFolder, new_folder_name
from agonize.scenario.workspace import SETTLE_LIMIT

_POLL = 0.2
_TIME_TO_STOP = 10.0


@contextmanager
def watched(
    cluster: Cluster, namespaces: list[str], out: str | None, command: list[str], as_json: bool
) -> Iterator[tuple[Recorder, int | None]]:
    """The closed recorder, and the command's exit status. The folder is held until the block ends."""
    launch = launch_inside(cluster, command, TerminalProgress()) if command else None
    folder = RunFolder(Path(out or new_folder_name("watch")))
    with folder.reserved():
        with ExitStack() as held:
            kube = held.enter_context(closing(Kube(cluster.kubeconfig)))
            with api_errors_explained():
                controller = find_controller(kube)
                recorder = held.enter_context(closing(_recorder(kube, controller, folder, namespaces)))
                for source in cluster_sources(namespaces, controller.home if controller else Home()):
                    recorder.watch(source)
            status = None
            # On a full disk, what was recorded until then is still judged.
            with suppress(CannotWrite), closing(PanicFinder(kube, recorder)) as panics:
                status = _record(recorder, launch, as_json)
                _conclude(recorder, panics)
        yield recorder, status


def _recorder(
    kube: Kube, controller: DeployedController | None, folder: RunFolder, namespaces: Sequence[str]
) -> Recorder:
    header = observed_header(controller)
    existing = {found["metadata"]["name"] for found in kube.items(NAMESPACES.path())}
    if caveat := caveat_for(header.system):
        say_aside(caveat)
    for namespace in sorted(set(namespaces) - existing):
        warn(f"there is no namespace {namespace} yet")
    if not header.system:
        warn("there is no Agones controller, so its gates and port ranges are not known")
    folder.begin()
    recorder = Recorder(kube, folder.path / HISTORY_FILE, header, CHECKS, keeps_gone=False)
    if recorder.unwritable:
        recorder.close()
        raise recorder.unwritable
    return recorder


def _record(recorder: Recorder, launch: Launch | None, as_json: bool) -> int | None:
    """Return when it is time to stop, with the command's exit status if there is a command."""
    announcement = f"Recording to {shown_path(recorder.path)}"
    if launch:
        say_aside(announcement)
        return _run(launch, as_json)
    with suppress(KeyboardInterrupt, RecordingFailed):
        say_aside(f"{announcement}. Ctrl-C stops and judges.")
        _poll(recorder, lambda: False, float("inf"))
    return None


def _run(launch: Launch, as_json: bool) -> int:
    # With --json, standard output holds the verdict and nothing else.
    process = subprocess.Popen(launch.words, env=launch.environment, stdout=2 if as_json else None)
    try:
        process.wait()
    except KeyboardInterrupt as interrupt:
        with uninterrupted():
            # A terminal has sent its Ctrl-C to the command too.
            if not isinstance(interrupt, Terminated):
                _give_time(process)
            process.terminate()
            _give_time(process)
            process.kill()
            process.wait()
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


def _give_time(process: subprocess.Popen[bytes]) -> None:
    with suppress(subprocess.TimeoutExpired):
        process.wait(_TIME_TO_STOP)


def _conclude(recorder: Recorder, panics: PanicFinder) -> None:
    try:
        recorder.catch_up()
        waited = _settle(recorder)
        panics.close()  # its last read may yet find one
        recorder.catch_up()
        # With no event between them, so that nothing is judged that came after the wait.
        with recorder.changed:
            recorder.record(Settled(waited))
            recorder.end_here()
    except (RecordingFailed, ApiError) as error:
        recorder.record(Broken(f"it could not be brought to its end: {error}"))


def _settle(recorder: Recorder) -> float:
    def settled() -> bool:
        return not recorder.judge.worth_awaiting(recorder.now())

    began = time.monotonic()
    # A new handler, because the one that stopped the recording ignores a second signal for a while.
    with suppress(KeyboardInterrupt), termination_interrupts():
        if not _poll(recorder, settled, 1.0):
            say_aside(f"Giving Agones up to {SETTLE_LIMIT:g} s to settle. Ctrl-C judges now.")
            _poll(recorder, settled, began + SETTLE_LIMIT - time.monotonic())
    return round(time.monotonic() - began, 3)


def _poll(recorder: Recorder, reached: Callable[[], bool], timeout: float) -> bool:
    """Asking after every event, as a test does, would hold up the watches of a large cluster."""
    deadline = time.monotonic() + timeout
    while not recorder.wait_for(reached, timeout=0):
        if time.monotonic() >= deadline:
            return False
        time.sleep(_POLL)
    return True
