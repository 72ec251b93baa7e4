"""`recproof serve`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from recproof.cli.flags import with_settings
from recproof.cli.rollback import StoreFolder
from recproof.config import FILE, Config
from recproof.serving.options import Loading, Serving
from recproof.serving.server import serve
from recproof.store.versions import Store

ConfigFile = Annotated[
    str | None,
    typer.Option(
        "--config",
        help="A config file, for its `[serve]` and the modules beside it. "
        f"Default: `{FILE}`, if there is one.",
    ),
]


@with_settings(serving=Serving)
def command(store: StoreFolder, file: ConfigFile = None, **settings: Any) -> None:
    """Serve the published model over HTTP, and follow the store as it changes.

    The routes are described at `/docs`.

    Example: `recproof serve store --port 8000`
    """
    options = Serving(**written(file, Serving) | settings)
    serve(Store(store), options)


def written(file: str | None, kind: type[Loading]) -> dict[str, Any]:
    """The keys of a file's `[serve]`, less those that only a server has, if `kind` is not one."""
    if file is None and not Path(FILE).exists():
        return {}
    config, others = Config.read(file or FILE), set(Serving.model_fields) - set(kind.model_fields)
    settings = {key: value for key, value in config.section("serve").items() if key not in others}
    if "blocked" in settings:
        settings["blocked"] = config.path(str(settings["blocked"]))
    return settings
