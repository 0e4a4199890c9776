"""Records charges in the quotas' status before their requests go on.

Each write names the revision that it was computed from, so replicas cannot both spend the last
unit. Requests that arrive during a write share the next one.
"""

import asyncio
import logging
import random

from kubestage import offloop
from kubestage.api.errors import ApiError
from kubestage.api.objects import GroupVersionResource, Object, dig
from kubestage.client import RegistryClient
from kubestage.mirror import Mirror
from kubestage.tasks import detach
from kubestage_admission.quota.charge import Charge

log = logging.getLogger(__name__)

_QUOTAS = GroupVersionResource("", "v1", "resourcequotas")

Batch = dict[Charge, asyncio.Future[None]]


class Ledger:
    def __init__(self, quotas: Mirror[Object], registry: RegistryClient) -> None:
        self._quotas = quotas
        self._registry = registry
        self._waiting: dict[str, Batch] = {}

    async def record(self, charge: Charge) -> None:
        """Raises the refusal."""
        namespace = charge.request.namespace
        if namespace not in self._waiting:
            detach(self._serve(namespace))
        outcome: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(namespace, {})[charge] = outcome
        await outcome

    async def _serve(self, namespace: str) -> None:
        while batch := self._waiting[namespace]:
            self._waiting[namespace] = {}
            failure = None
            try:
                await self._settle(namespace, batch)
            except Exception as error:
                failure = error
                if not (isinstance(error, ApiError) or _undecided(batch)):
                    log.exception("charging a quota failed, with no request left to tell")
            for outcome in _undecided(batch).values():
                if failure is None:
                    outcome.set_result(None)
                else:
                    outcome.set_exception(failure)
        del self._waiting[namespace]

    async def _settle(self, namespace: str, batch: Batch) -> None:
        charged: set[str] = set()
        # A request that gives up leaves the batch, so this ends.
        while _undecided(batch):
            await self._quotas.catch_up()
            current = sorted(self._quotas.in_namespace(namespace).items())
            quotas = [quota for name, quota in current if name not in charged]
            try:
                spent = await _spend(quotas, _undecided(batch))
                for before, after in zip(quotas, spent, strict=True):
                    if after != before:
                        await self._registry.update(_QUOTAS, after, "status")
                    charged.add(before["metadata"]["name"])
            except ApiError as error:
                if error.code not in (404, 409):
                    raise
                await asyncio.sleep(random.uniform(0, 0.005))
            else:
                return


def _undecided(batch: Batch) -> Batch:
    return {charge: outcome for charge, outcome in batch.items() if not outcome.done()}


async def _spend(quotas: list[Object], batch: Batch) -> list[Object]:
    """Refuses what does not fit, and gives the quotas with the rest added."""
    for charge, outcome in batch.items():
        try:
            weight = charge.request.weight * len(quotas)
            totals = await offloop.run(weight, list, map(charge.added_to, quotas))
        except ApiError as refusal:
            if not outcome.done():
                outcome.set_exception(refusal)
            continue
        if not outcome.done() and not charge.request.dry_run:
            quotas = [
                quota | {"status": quota["status"] | {"used": used}}
                if used != (dig(quota, "status", "used") or {})
                else quota
                for quota, used in zip(quotas, totals, strict=True)
            ]
    return quotas
