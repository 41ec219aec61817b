"""Reading Kubernetes manifests as kubectl would: files, folders and standard input."""

import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from yaml._yaml import CParser
from yaml.composer import Composer
from yaml.constructor import SafeConstructor
from yaml.resolver import Resolver

from agonize.cluster.kube import Json
from agonize.errors import BadInput

__tracebackhide__ = True  # pytest would show the arguments, and so the text of a Secret

STANDARD_INPUT = "-"
SIZE_LIMIT = 16 * 2**20
VALUES_LIMIT = 500_000  # with aliases spelt out
_DEPTH_LIMIT = 100
_ENDINGS = (".yaml", ".yml", ".json")
_TAG = "tag:yaml.org,2002:"
_NOT_TEXT = {_TAG + name for name in ("null", "bool", "int", "float")}
_RENDER_IT = "If this is a Helm template, give the output of `helm template`"
_RENDERERS = {
    "Chart.yaml": "helm template",
    **dict.fromkeys(("kustomization.yaml", "kustomization.yml", "Kustomization"), "kubectl kustomize"),
}


@dataclass(frozen=True)
class Document:
    place: str  # its file and line
    body: Json = field(repr=False)  # it may be a Secret's

    @property
    def kind(self) -> str:
        return str(self.body.get("kind", ""))

    @property
    def name(self) -> str:
        metadata = self.body.get("metadata")
        names = metadata if isinstance(metadata, dict) else {}
        return str(names.get("name") or str(names.get("generateName", "")).rstrip("-"))

    @property
    def namespace(self) -> str:
        metadata = self.body.get("metadata")
        return str(metadata.get("namespace", "")) if isinstance(metadata, dict) else ""

    def __str__(self) -> str:
        return f"{self.kind} {self.name}".strip()


def read_documents(sources: Iterable[str | Path]) -> list[Document]:
    return [each for source in sources for name, content in _contents(source) for each in _parse(name, content)]


def title_of(source: str | Path) -> str:
    return "standard input" if source == STANDARD_INPUT else str(source)


def _contents(source: str | Path) -> Iterator[tuple[str, bytes]]:
    if source == STANDARD_INPUT:
        yield title_of(source), sys.stdin.buffer.read(SIZE_LIMIT + 1)
        return
    path = Path(source)
    try:
        for file in _manifests_in(path) if path.is_dir() else [path]:
            with file.open("rb") as opened:
                yield str(file), opened.read(SIZE_LIMIT + 1)
    except OSError as error:
        raise BadInput(f"Cannot read {error.filename or path}: {error.strerror}.") from None


def _manifests_in(folder: Path) -> list[Path]:
    for name, command in _RENDERERS.items():
        if (folder / name).is_file():
            raise BadInput(f"{folder} has a {name}. Give the output of `{command}`, or name the files that you mean.")
    visible = (each for each in folder.iterdir() if not each.name.startswith("."))
    return sorted(each for each in visible if each.suffix.lower() in _ENDINGS and each.is_file())


def _parse(name: str, content: bytes) -> list[Document]:
    if len(content) > SIZE_LIMIT:
        raise BadInput(f"{name} is over the limit of {SIZE_LIMIT >> 20} MiB for manifests.")
    reader = _Reader(name, content)
    try:
        return [Document(f"{name}:{line}", body) for line, body in reader.objects()]
    except yaml.MarkedYAMLError as error:
        # Its own text would quote the line, which may be a Secret's.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        start = f", {error.context} that begins on line {error.context_mark.line + 1}" if error.context_mark else ""
        advice = f" {_RENDER_IT}." * (b"{{" in content)
        raise BadInput(f"{name}:{line}: this is not valid YAML: {error.problem}{start}.{advice}") from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise BadInput(f"{name}:{line}: this is not UTF-8 text ({error.reason}). Save it as that.") from None


class _Reader(Composer, CParser, SafeConstructor, Resolver):
    """It gives what JSON can hold: dates stay text, and a null drops its key, as the API server would."""

    def __init__(self, name: str, content: bytes) -> None:
        CParser.__init__(self, content)
        for base in (Composer, SafeConstructor, Resolver):
            base.__init__(self)
        self._values_left = 2 * VALUES_LIMIT  # each is counted as it is read, and as it is spelt out
        self._name, self._depth = name, 0

    def objects(self) -> Iterator[tuple[int, Json]]:
        while self.check_node():
            if node := self.get_node():
                yield from self._objects_in(node)

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._enter()
        event: Any = self.peek_event()
        if not isinstance(event, yaml.AliasEvent):
            self.anchors.pop(event.anchor, None)  # YAML lets an anchor be given again
        elif event.anchor not in self.anchors:  # PyYAML would name it, and it may be a password that begins with *
            raise _invalid("found an undefined alias (quote a value that begins with *)", event)
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def _objects_in(self, node: yaml.Node) -> Iterator[tuple[int, Json]]:
        fields = {key.value: value for key, value in node.value if isinstance(key.value, str)} if _is_map(node) else {}
        kind, items = fields.get("kind"), fields.get("items")
        if kind and str(kind.value).endswith("List") and isinstance(items, yaml.SequenceNode):
            self._enter()
            for item in items.value:
                yield from self._objects_in(item)
            self._depth -= 1
        elif (value := self._value(node)) not in (None, {}):
            yield node.start_mark.line + 1, value if isinstance(value, dict) else {}

    def _value(self, node: yaml.Node) -> Any:
        self._enter()
        if isinstance(node, yaml.ScalarNode):
            value = self._scalar(node)
        else:
            value = self._mapping(node) if _is_map(node) else [self._value(each) for each in node.value]
        self._depth -= 1
        return value

    def _scalar(self, node: yaml.ScalarNode) -> Any:
        if node.tag not in _NOT_TEXT or ":" in node.value:  # Go does not read 1:30 as ninety
            return node.value
        try:
            return self.construct_object(node)
        except (ValueError, LookupError):
            raise _invalid(f"this is no {node.tag.removeprefix(_TAG)}", node) from None

    def _mapping(self, node: yaml.Node) -> Json:
        inherited: Json = {}
        own: Json = {}
        for key, value in node.value:
            if key.tag == f"{_TAG}merge":
                for each in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not _is_map(each):
                        raise _invalid("only a mapping can be merged", key)
                    inherited = self._value(each) | inherited
            elif not isinstance(key, yaml.ScalarNode):
                raise _invalid("a key must be text", key)
            elif self._depth == 1 and key.value in own.keys() & {"apiVersion", "kind"}:
                # Of any other key the last counts, as for Helm and kubectl.
                raise _invalid(f"the key {key.value!r} comes twice (documents need --- between them)", key)
            else:
                own[key.value] = self._value(value)
        return {key: value for key, value in (inherited | own).items() if value is not None}

    def _enter(self) -> None:
        self._values_left -= 1
        self._depth += 1
        if self._values_left < 0:
            raise BadInput(f"{self._name} is over the limit of {VALUES_LIMIT:,} values, with its aliases spelt out.")
        if self._depth > _DEPTH_LIMIT:
            raise BadInput(f"{self._name} is over the limit of {_DEPTH_LIMIT} levels of nesting.")


_Reader.add_implicit_resolver(f"{_TAG}int", re.compile("0o[0-7]+$"), ["0"])  # as Go reads a file's mode


def _is_map(node: yaml.Node) -> bool:
    return isinstance(node, yaml.MappingNode)


def _invalid(problem: str, node: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
