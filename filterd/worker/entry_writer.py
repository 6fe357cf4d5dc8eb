"""Hands personal entries to the Learner in the background, since mail waits for no database."""

import asyncio

from filterd import log
from filterd.control.async_client import AsyncClient
from filterd.control.requests import Remember
from filterd.errors import FilterdError
from filterd.values import PersonalEntry

BATCH = 200
MOST_WAITING = 10_000  # past this, the oldest are dropped
RETRY = 5  # seconds


class EntryWriter:
    def __init__(self, learner: AsyncClient) -> None:
        self._learner = learner
        self._waiting: list[PersonalEntry] = []
        self._task: asyncio.Task[None] | None = None
        self._alarm = log.Alarm("correspondents", effect="they are stored once the learner is back")

    def add(self, entries: list[PersonalEntry]) -> None:
        self._waiting += entries
        del self._waiting[:-MOST_WAITING]
        if not self._task or self._task.done():
            self._task = asyncio.create_task(self._write())

    async def _write(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting[:BATCH], self._waiting[BATCH:]
            try:
                await self._learner.ask(Remember(batch))
                self._alarm.clear()
            except FilterdError as error:
                self._alarm.sound(error)
                self._waiting[:0] = batch
                await asyncio.sleep(RETRY)
