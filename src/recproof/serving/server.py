"""Running the app under uvicorn, in one process or several."""

import gc
import json
import os
import socket
import tempfile
from typing import Any

from recproof.errors import InputError, import_extra
from recproof.journal import note
from recproof.serving.options import Serving, token_for
from recproof.store.versions import Store

_HANDOVER = "RECPROOF_SERVING"


def serve(store: Store, options: Serving) -> None:
    """Answer until stopped by a signal."""
    token_for(options.host)
    store.folder()
    uvicorn, *_ = (
        import_extra(name, "serve") for name in ("uvicorn", "fastapi", "prometheus_client")
    )
    from recproof.serving.app import SHARED_METRICS
    from recproof.serving.following import Follower

    _require_free(options.host, options.port)
    os.environ[_HANDOVER] = json.dumps([str(store.root), options.model_dump()])
    settings = {"host": options.host, "port": options.port, "access_log": False}
    # Behind a balancer, a server that closes idle connections first drops the odd request.
    settings |= {"log_level": "warning", "timeout_keep_alive": 75, "server_header": False}
    if options.workers == 1:
        return uvicorn.run(worker(), **settings)  # type: ignore[no-any-return]
    Follower(store, options).close()  # a worker that can't start would only be started again
    with tempfile.TemporaryDirectory(prefix="recproof-") as os.environ[SHARED_METRICS]:
        settings |= {"workers": options.workers, "timeout_worker_healthcheck": 120}
        return uvicorn.run(f"{__name__}:worker", factory=True, **settings)  # type: ignore[no-any-return]


def worker() -> Any:
    """The app of one process."""
    from recproof.serving.app import make_app

    root, settings = json.loads(os.environ[_HANDOVER])
    options = Serving(**settings)
    app = make_app(Store(root), options)
    gc.freeze()  # a full collection of what the imports made would stall requests for 100 ms
    host = f"[{options.host}]" if ":" in options.host else options.host
    note("serving", docs=f"http://{host}:{options.port}/docs", pid=os.getpid())
    return app


def _require_free(host: str, port: int) -> None:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise InputError(
            f"Can't listen on {host}, port {port}: {os.strerror(error.errno or 0)}.\n"
            "Choose another --port or --host."
        ) from error
