"""Whether a message comes from the domain in its From field: DKIM or SPF that is aligned with it (RFC 7489 3.1).

Whatever goes wrong, the answer is no, and it comes within the time limit. The names that a message can have looked up
all lie in the organisational domain of its From, or are named by that domain's own SPF record.
"""

import asyncio
import contextlib
import functools
import re
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from dns.exception import DNSException
from publicsuffixlist import PublicSuffixList

from filterd import log, metrics
from filterd.config import ProofSettings
from filterd.config.addresses import DOMAIN, ascii_domain
from filterd.config.types import is_among
from filterd.errors import FilterdError
from filterd.policy.signatures import Signature, header_of_one_author, signatures, verifies
from filterd.worker.reader import Reader
from filterd.worker.resolver import Resolver
from filterd.worker.spf import spf_passes

MOST_SIGNATURES = 3  # of aligned ones; a sender that moves to a new key or algorithm has two
VERIFIERS = 2  # processes

suffixes = functools.cache(PublicSuffixList)


class Prover:
    def __init__(self, settings: ProofSettings) -> None:
        # Not the reader of mail: what fails there passes unscored from then on, and a forger could use that.
        self.reader = Reader()
        self._threads = ThreadPoolExecutor(VERIFIERS)
        self.reload(settings)

    def reload(self, settings: ProofSettings) -> None:
        self.settings, self._resolver = settings, Resolver(settings.resolver)

    async def proves(self, raw: bytes, author: str, client: str, sender: str) -> bool:
        """`client` handed the message to this site, with this envelope sender. Without either, only DKIM counts."""
        result, causes = "none", list[str]()
        tasks: list[asyncio.Future[str]] = []
        with _noting_failure(causes):
            async with asyncio.timeout(self.settings.timeout):
                checks = await asyncio.to_thread(self._checks, raw, author, client, sender)
                tasks = [asyncio.ensure_future(check()) for check in checks]
                for finished in asyncio.as_completed(tasks):
                    with _noting_failure(causes):
                        if method := await finished:
                            result = method
                            break
        for task in tasks:
            task.cancel()
        if result == "none" and causes:
            result = "failed"
            log.event("proof_failed", author=author, cause=causes[0], effect="nothing helps this sender's message")
        metrics.PROOFS.inc(result)
        return result in ("dkim", "spf")

    def _checks(self, raw: bytes, author: str, client: str, sender: str) -> list[Callable[[], Awaitable[str]]]:
        """Those that could prove the author's domain. Each gives the name of its method if it does."""
        domain = ascii_domain(author.rpartition("@")[2])
        if not (header := header_of_one_author(raw, author)) or not (organisation := _organisation(domain)):
            return []
        aligned = [each for each in signatures(header) if _organisation(ascii_domain(each.domain)) == organisation]
        checks: list[Callable[[], Awaitable[str]]]
        checks = [functools.partial(self._dkim, domain, each, raw) for each in aligned[:MOST_SIGNATURES]]
        local, _, claimed = sender.rpartition("@")
        is_outside = client and not is_among(client, self.settings.gateways)
        if is_outside and local and _organisation(claimed := ascii_domain(claimed)) == organisation:
            # pyspf takes the first @ for the end of the local part, where a quoted one could name another domain.
            checks.append(functools.partial(self._spf, domain, client, local.replace("@", ""), claimed))
        return checks

    async def _dkim(self, domain: str, signature: Signature, raw: bytes) -> str:
        signer = ascii_domain(signature.domain)
        keys = await self._resolver.texts(f"{ascii_domain(signature.selector)}._domainkey.{signer}")
        if not keys:
            return ""
        verify = functools.partial(verifies, signature, keys[0])  # there is only one (RFC 6376 3.6.2.2)
        is_valid = await asyncio.get_running_loop().run_in_executor(self._threads, self.reader.run, verify, raw)
        return "dkim" if is_valid and await self._accepts(domain, signer, b"adkim") else ""

    async def _spf(self, domain: str, client: str, local: str, claimed: str) -> str:
        passes = await spf_passes(self._resolver, client, f"{local}@{claimed}")
        return "spf" if passes and await self._accepts(domain, claimed, b"aspf") else ""

    async def _accepts(self, domain: str, relative: str, tag: bytes) -> bool:
        """A domain's DMARC record can forbid the others of its organisation to speak for it (RFC 7489 6.3, 6.6.3)."""
        if relative != domain:
            for name in dict.fromkeys([domain, _organisation(domain)]):
                records = [
                    text for text in await self._resolver.texts(f"_dmarc.{name}") if text.startswith(b"v=DMARC1")
                ]
                if records:
                    return not re.search(rb"(?i);\s*+%b\s*+=\s*+s" % tag, records[0])
        return True


@contextlib.contextmanager
def _noting_failure(causes: list[str]) -> Iterator[None]:
    """A failure costs only the proof: the message is still scored."""
    try:
        yield
    except TimeoutError:
        causes.append("no answer within proof.timeout")
    except (DNSException, FilterdError) as error:
        causes.append(str(error))
    except Exception as error:
        causes.append(" in ".join(log.describe(error)))


def _organisation(domain: str) -> str | None:
    """The organisational domain (RFC 7489 3.2). A public suffix has none."""
    return suffixes().privatesuffix(domain) if re.fullmatch(DOMAIN, domain) else None
