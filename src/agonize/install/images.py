"""Gathering the images that a build needs: from archives, the Docker engine and registries, in that order."""

from dataclasses import dataclass

from agonize.cluster.commands import CommandFailed
from agonize.cluster.docker import HELPER_FAILED
from agonize.cluster.images.archive import Archive
from agonize.cluster.images.sources import built_name, from_engine, is_refusal, pull, renamed
from agonize.cluster.progress import Progress
from agonize.errors import BadInput, Unavailable
from agonize.install.chart import TRY_THE_STANDIN


@dataclass(frozen=True)
class Gathering:
    architecture: str
    with_engine: bool
    progress: Progress

    def complete(
        self, archives: list[Archive], images: list[str], *, released: bool, games: bool = False
    ) -> list[Archive]:
        """The archives, and more for the images that they lack. A release's own are never taken from the engine."""
        archives = [self._without_suffixes(archive, images, _names(archives)) for archive in archives]
        given = _names(archives)
        missing = [image for image in images if image not in given]
        _warn_of_namesakes([] if games else missing, [name for name in given if name not in images], self.progress)
        for image in missing:
            local = self.with_engine and not released and from_engine(image, self.architecture, self.progress)
            archives.append(local or self._pull(image, given, released, games))
        for archive in archives:
            archive.require_architecture(self.architecture)
        return archives

    def _without_suffixes(self, archive: Archive, images: list[str], given: list[str]) -> Archive:
        built = {built_name(image, self.architecture): image for image in images if image not in given}
        names = {name: built[name] for name in archive.images if name in built}
        archive.require_architecture(self.architecture)  # while it still has the user's own path
        return renamed(archive, names) if names else archive

    def _pull(self, image: str, given: list[str], released: bool, of_a_game: bool) -> Archive:
        try:
            return pull(image, self.progress, self.architecture, tag_may_move=not released)
        except CommandFailed as error:
            last_word = error.complaint.splitlines()[-1].strip().removeprefix("Error: ")
        cause = f"The run needs the image {image}, which cannot be pulled: {last_word}"
        if HELPER_FAILED in last_word:
            raise Unavailable(f"{cause}\nRenew that helper's login, or give the image with --images.")
        if is_refusal(last_word):
            raise Unavailable(f"{cause}\nCheck its name, and log in with `docker login {image.partition('/')[0]}`.")
        if of_a_game:
            raise Unavailable(f"{cause}\nCheck its name and the network, or give it with --images.")
        if not given:
            raise Unavailable(f"{cause}\nCheck the network, or give it with --images. {TRY_THE_STANDIN}")
        raise BadInput(
            f"{cause}\nThe archives hold {', '.join(given)}. Add it to --images, or name those with "
            "--set agones.image.registry=... and --set agones.image.tag=..."
        )


def _names(archives: list[Archive]) -> list[str]:
    return sorted(name for archive in archives for name in archive.images)


def _warn_of_namesakes(missing: list[str], unused: list[str], progress: Progress) -> None:
    """Under another tag or registry, the user's build is passed over and the published image is tested."""

    def last_name(image: str) -> str:
        return image.rpartition("/")[2].partition(":")[0]

    namesakes = {last_name(name): name for name in unused}
    for image in missing:
        if namesake := namesakes.get(last_name(image)):
            progress.note(
                f"Warning: the chart uses {image}, not {namesake} from --images. "
                "To test that one, --set agones.image.registry and agones.image.tag."
            )
