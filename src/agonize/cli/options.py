"""The options that several commands take."""

from typing import Annotated, Any

import typer

from agonize.plugin.options import OPTIONS


def option(name: str) -> Any:
    known = OPTIONS[name]
    text = known.help + " Repeatable." * known.repeatable
    return typer.Option(f"--{name}", metavar=known.metavar or None, help=text, show_default=False)


Agones = Annotated[str | None, option("agones")]
Images = Annotated[list[str] | None, option("images")]
Values = Annotated[list[str] | None, option("values")]
Set = Annotated[list[str] | None, option("set")]
Gates = Annotated[list[str] | None, option("gates")]
ChartRepo = Annotated[str | None, option("chart-repo")]
ChaosMesh = Annotated[str | None, option("chaos-mesh")]
Provider = Annotated[str | None, option("cluster")]
Name = Annotated[str | None, option("name")]
Nodes = Annotated[int | None, option("nodes")]
Kubernetes = Annotated[str | None, option("kubernetes")]
NodeImage = Annotated[str | None, option("node-image")]
Relay = Annotated[bool | None, option("relay")]
AnyKubernetes = Annotated[bool | None, option("any-kubernetes")]
KubeContext = Annotated[str | None, option("context")]
Kubeconfig = Annotated[str | None, option("kubeconfig")]
Seed = Annotated[int | None, option("seed")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the verdict as JSON.")]
