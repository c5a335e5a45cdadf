"""Listen on one address, and serve an interview there until stopped."""

import ipaddress
import secrets
import socket
from collections.abc import Callable, Iterable
from pathlib import Path

import uvicorn

import credo
from credo.app.guard import Guard
from credo.app.ledger import Ledger
from credo.app.routes import routes

_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")


def serve(
    model: credo.Model,
    questions: Iterable[credo.Judgement],
    sheet: Path,
    *,
    title: str | None,
    host: str,
    port: int,
    seed: int | None,
    announce: Callable[[str, bool], None],
) -> None:
    """`announce` is given the address once it can be opened, and whether it is private."""
    with _listener(host, port) as listener:
        seed = secrets.randbits(31) if seed is None else seed
        app = routes(model, Ledger(sheet, model, questions), title, seed)
        address, port = listener.getsockname()[:2]
        name = f"[{host}]" if ":" in host else host.lower()
        is_private, token = ipaddress.ip_address(address).is_loopback, secrets.token_urlsafe(24)
        guard = Guard(app, token, (name, *_LOOPBACK * is_private))
        config = uvicorn.Config(
            guard,
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=1,
        )
        announce(f"http://{name}:{port}/{token}/", is_private)
        uvicorn.Server(config).run([listener])


def _listener(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if ipaddress.ip_address(address[0]).is_unspecified:
            raise credo.InputError(
                f"{host} is every address at once. Give the one that the expert's device will open."
            )
        listener = socket.create_server(address, family=family)
    except OSError as error:
        raise credo.InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
