"""The routes, and the thread that keeps them in step with the store."""

import os
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, FastAPI, Query, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from recproof.errors import InputError
from recproof.journal import note
from recproof.serving import messages as m
from recproof.serving.answering import Answerer
from recproof.serving.following import Follower
from recproof.serving.middleware import Guard, Json, failure
from recproof.serving.options import Serving, token_for
from recproof.store import events
from recproof.store.versions import Store
from recproof.version import __version__

SHARED_METRICS = "PROMETHEUS_MULTIPROC_DIR"
_POLL_SECONDS = 0.25


def make_app(store: Store, options: Serving) -> FastAPI:
    """An ASGI app, with the champion open."""
    token, registry = token_for(options.host), CollectorRegistry()
    answerer = Answerer(Follower(store, options))
    with suppress(OSError):  # a store may be mounted read-only
        events.mend(store.events)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        stop = threading.Event()
        chores = [
            threading.Thread(target=_repeat, args=(chore, stop), daemon=True)
            for chore in (answerer.follower.refresh, answerer.write)
        ]
        for thread in chores:
            thread.start()
        yield
        stop.set()
        for thread in chores:
            thread.join()
        answerer.follower.close()

    app = FastAPI(title="recproof", version=__version__, lifespan=lifespan, redoc_url=None)
    problems: Any = {code: {"model": m.Problem} for code in (400, 401, 403, 413, 422)}
    bearer = [Depends(HTTPBearer(auto_error=False))] if token else []  # for the OpenAPI page
    routers = _lists(answerer), _watching(answerer, registry)
    for router in routers:
        app.include_router(router, responses=problems, dependencies=bearer)
    app.add_exception_handler(InputError, lambda _, error: failure(error))
    app.add_exception_handler(RequestValidationError, _invalid)
    paths = {getattr(route, "path", "") for router in routers for route in router.routes}
    app.add_middleware(Guard, answerer, token, paths, registry)
    return app


def _lists(answerer: Answerer) -> APIRouter:
    router = APIRouter()

    @router.get("/recommend", response_model=m.Answer)
    async def recommend(asked: Annotated[m.ForUser, Query()]) -> Json:
        """One user's list."""
        return Json(await answerer.answer_soon(asked))

    @router.post("/recommend", response_model=m.Answer)
    def recommend_from_history(asked: m.ForVisitor) -> Json:
        """A list from what a visitor has just done, with no refit."""
        return Json(answerer.answer([asked.user], asked, asked.history)[0])

    @router.post("/batch", response_model=m.Answers)
    def batch(asked: m.ForUsers) -> Json:
        """Several users' lists, in the order asked."""
        replies = zip(asked.users, answerer.answer(asked.users, asked), strict=True)
        return Json({"lists": [{"user": user, **reply} for user, reply in replies]})

    @router.get("/similar", response_model=m.Answer)
    def similar(asked: Annotated[m.ForItem, Query()]) -> Json:
        """The items most like one item, by the champion."""
        answerer.limit(asked.k, blocked=asked.blocked)
        served, depth = answerer.follower.pair.champion, asked.offset + asked.k
        table = served.fitted.similar_items(
            asked.item, depth, blocked=served.blocked(asked.blocked)
        )
        items = table[asked.offset :].select(item="similar", score="score")
        return Json({"items": items.to_dicts(), "version": served.name})

    @router.get("/users", response_model=m.Audience)
    def users(asked: Annotated[m.ForAudience, Query()]) -> Json:
        """The users who score one item highest, by the champion."""
        answerer.limit(asked.k)
        served = answerer.follower.pair.champion
        table = served.fitted.users_for(asked.item, asked.k).select("user", "score")
        return Json({"users": table.to_dicts(), "version": served.name})

    @router.post("/feedback", response_model=m.Recorded, responses={503: {"model": m.Problem}})
    def feedback(given: Annotated[m.Events, Body()]) -> Json:
        """One event or several. The answer comes once they are on the disk."""
        try:
            answerer.record(given)
        except OSError:
            return Json({"detail": "The events could not be stored. Send them again later."}, 503)
        return Json({"recorded": len(given)})

    return router


def _watching(answerer: Answerer, registry: CollectorRegistry) -> APIRouter:
    router = APIRouter()
    if SHARED_METRICS in os.environ:
        registry = CollectorRegistry()
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    registry.register(_State(answerer))

    @router.get("/health")
    async def health() -> m.Health:
        """Always 200 while lists are served. `degraded` means that something needs a look."""
        pair, problems = answerer.follower.pair, _problems(answerer)
        experiment = answerer.experiment(pair)
        return m.Health(
            status="degraded" if problems else "ok",
            version=pair.champion.name,
            challenger=pair.challenger.name if pair.challenger else None,
            experiment=experiment.salt if experiment else None,
            problems=problems,
        )

    @router.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """Requests, their times and the versions in use, for Prometheus."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    return router


class _State:
    def __init__(self, answerer: Answerer) -> None:
        self.answerer = answerer

    def collect(self) -> list[GaugeMetricFamily]:
        created = GaugeMetricFamily(
            "recproof_version_created_seconds",
            "When a version was made.",
            labels=["arm", "version"],
        )
        for arm, served in vars(self.answerer.follower.pair).items():
            if served:
                created.add_metric([arm, served.name], served.created.timestamp())
        count = len(_problems(self.answerer))
        return [created, GaugeMetricFamily("recproof_problems", "As in /health.", count)]


def _problems(answerer: Answerer) -> list[str]:
    follower = answerer.follower
    others = {"events": answerer.unwritable, "catalogue": follower.pair.champion.is_sold_out}
    return [*follower.problems, *(name for name, found in others.items() if found)]


def _invalid(_: Any, error: Any) -> Json:
    return Json({"detail": m.explained(error.errors())}, 422)


def _repeat(chore: Callable[[], None], stop: threading.Event) -> None:
    """Do a chore a few times a second, and once more at the end."""
    last = False
    while not last:
        last = stop.wait(_POLL_SECONDS)
        try:
            chore()
        except OSError:  # reported in /health, and tried again
            continue
        except Exception as error:
            note("failed", "ERROR", reason=f"{type(error).__name__}: {error}")
