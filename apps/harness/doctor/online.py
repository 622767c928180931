"""Probing each provider that is set up."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from apps.core.errors import Refusal
from apps.harness import health
from apps.harness.doctor.findings import ERROR, INFO, WARNING, Finding
from apps.harness.files.plan import Plan
from apps.harness.files.schema import AUTH, MODELS
from apps.harness.network import endpoints
from apps.harness.network.endpoints import Endpoint
from apps.harness.network.probe import Probe, probe
from apps.harness.setup import builtin, providers


def examine(plan: Plan, timeout: float) -> tuple[list[Finding], list[Probe]]:
    findings, targets = [], []
    for name in _configured(plan):
        for model in endpoints.representatives(plan, name):
            try:
                targets.append(endpoints.resolve(plan, name, model))
            except Refusal as reason:
                findings.append(
                    Finding(INFO, _file(plan, name), f"{name} was not probed: {reason}.")
                )
    with ThreadPoolExecutor(8) as pool:
        probes = list(pool.map(partial(probe, timeout=timeout), targets))
    health.record(probes)
    for endpoint, result in zip(targets, probes, strict=True):
        findings += _judge(plan, endpoint, result)
    return findings, probes


def _configured(plan: Plan) -> list[str]:
    """A key that merely lies in the environment is no request to call its provider."""
    named = [*plan.auth, plan.settings.get("defaultProvider", "")]
    return list(dict.fromkeys([*plan.providers, *(n for n in named if n in builtin.PROVIDERS)]))


def _judge(plan: Plan, endpoint: Endpoint, result: Probe) -> Iterator[Finding]:
    name = endpoint.provider
    if not result.ok:
        way_out = "Check its address, its key and that it is running."
        yield Finding(ERROR, _file(plan, name), f"{name} failed: {result.error}. {way_out}")
    elif result.developer_role is False:
        lost = endpoint.gets_developer_role
        effect = "pi's instructions are lost" if lost else "a reasoning model could lose its prompt"
        message = (
            f"{name} drops the developer role, so {effect}. "
            "Set compat.supportsDeveloperRole to false."
        )
        fix = partial(providers.set_developer_role, plan, name, False)
        yield Finding(ERROR if lost else WARNING, MODELS, message, fix)


def _file(plan: Plan, name: str) -> str:
    return MODELS if name in plan.providers else AUTH
