from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.routing import BaseRoute


class Router:
    def routes(self) -> list[BaseRoute]:
        return []

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        yield
