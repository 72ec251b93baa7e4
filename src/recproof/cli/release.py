"""`recproof release`."""

import multiprocessing
import signal
import sys
from typing import Annotated, Any

import typer

from recproof.api.release import lies_in, make_job, options_for, release
from recproof.cli.app import COULD_NOT_RUN
from recproof.cli.check import BLOCKED
from recproof.cli.flags import Json, prints_aside, show, with_settings
from recproof.config import FILE, Config
from recproof.errors import InputError
from recproof.journal import note
from recproof.releasing.alarm import alarm
from recproof.releasing.options import Releasing
from recproof.releasing.pipeline import STEPS
from recproof.releasing.triggers import Triggers, occasions
from recproof.settings import route


@with_settings(releasing=Releasing, triggers=Triggers)
def command(
    file: Annotated[str, typer.Argument(help="The config file.")] = FILE,
    step: Annotated[
        str | None, typer.Option(help=f"Run one step only. In order: {', '.join(STEPS)}.")
    ] = None,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Retrain the model labelled `candidate`, gate it, and publish it if it passes.

    The exit code is 0 if it was published or nothing had changed, 1 if it was rejected, and 2 if
    the release could not run.

    Example: `recproof release recproof.toml --store store --every 03:00`
    """
    settings, for_triggers = route(settings, Releasing, Triggers)
    triggers = Triggers(**for_triggers)
    if triggers.every or triggers.watch:
        if step or settings.get("force"):
            raise InputError("--step and --force are for one run. Leave out --every and --watch.")
        return _keep_releasing(file, triggers, settings)
    with prints_aside():
        outcome = release(file, step=step, **settings)
    show(outcome, as_json)
    raise typer.Exit(0 if outcome.passed else BLOCKED)


def _keep_releasing(file: str, triggers: Triggers, settings: dict[str, Any]) -> None:
    """Each release gets a process: it sees today's code, and its memory and crashes end with it."""
    config = Config.read(file)
    options = options_for(config, settings)
    make_job(config, options)
    if triggers.watch and lies_in(options.store, triggers.watch):
        raise InputError(
            f"The store is inside {triggers.watch}, so each release would set off another.\n"
            "Watch only the folder that the log is in."
        )
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    for reason in occasions(triggers, config.section("log").get("timezone")):
        note("triggered", by=reason)
        child = multiprocessing.get_context("spawn").Process(target=_once, args=(file, settings))
        child.start()
        try:
            child.join()
        finally:
            child.terminate()
        if child.exitcode:
            alarm(options, "failed", _crash(child.exitcode))


def _once(file: str, settings: dict[str, Any]) -> None:
    """A failure that `release` has reported ends with 0. The parent reports any other."""
    try:
        options_for(Config.read(file), settings)
    except InputError as error:
        note("failed", "ERROR", message=str(error))
        sys.exit(COULD_NOT_RUN)
    try:
        outcome = release(file, wait=True, **settings)
        note("ended", status=outcome.status, version=outcome.version, message=outcome.message)
    except InputError:
        return
    except Exception:
        sys.excepthook(*sys.exc_info())


def _crash(code: int) -> str:
    if code < 0:
        return f"The release was ended by signal {-code}. Signal 9 often means too little memory."
    return "The release could not start. Its log says why."
