"""DNS queries that do not block the event loop, and a cache of their answers."""

import asyncio
import time
from typing import Any

import dns.asyncresolver
import dns.resolver

from filterd.config.types import NameServer

CACHED_ANSWERS = 2000
LONGEST_TTL = 300  # seconds; dnspython would keep a denial that has no SOA record for ever
UDP_SIZE = 1232  # bytes; it holds a DKIM key, and is not fragmented


class Cache(dns.resolver.LRUCache):
    def put(self, key: dns.resolver.CacheKey, value: dns.resolver.Answer) -> None:
        value.expiration = min(value.expiration, time.time() + LONGEST_TTL)
        super().put(key, value)


class Resolver:
    def __init__(self, server: NameServer | None) -> None:
        self.server = server
        self._cache = Cache(CACHED_ANSWERS)

    async def records(self, name: str, kind: str) -> list[Any]:
        """Nothing if the name has no such records, or cannot exist. Raises DNSException for a failure."""
        try:
            absolute = dns.name.from_text(name)
        except dns.exception.DNSException:
            return []
        resolver = await asyncio.to_thread(self._configured)
        try:
            return list(await resolver.resolve(absolute, kind))
        except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer):
            return []

    async def texts(self, name: str) -> list[bytes]:
        return [b"".join(record.strings) for record in await self.records(name, "TXT")]

    def _configured(self) -> dns.asyncresolver.Resolver:
        """Made anew each time, since /etc/resolv.conf can change while the daemon runs."""
        resolver = dns.asyncresolver.Resolver(configure=not self.server)
        if self.server:
            resolver.port, resolver.nameservers = self.server.port, [self.server.host]
        resolver.cache, resolver.lifetime = self._cache, float("inf")  # the caller has the time limit
        resolver.use_edns(payload=UDP_SIZE)
        return resolver
