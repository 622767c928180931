"""What each namespace holds, where, and for how long."""

from dataclasses import dataclass

from apps.core.configuration import StoreSettings
from apps.core.surfaces import Database
from apps.store import retention
from apps.store.addresses import Address
from apps.store.backends.base import Usage
from apps.store.errors import Unavailable
from apps.store.namespaces import Namespace, Zone, zone_of
from apps.store.provider import StorageProvider


@dataclass(frozen=True)
class Row:
    namespace: Namespace
    backend: str
    kept: str
    usage: Usage | None
    #: Why there is no usage. One backend that is down does not hide the others.
    fault: str = ""


def of_installation(
    store: StorageProvider, chosen: StoreSettings, *, for_agent: bool = False
) -> list[Row]:
    backends = dict.fromkeys(Zone, Database.CONSOLE.value)
    if chosen.url:
        backends[Zone.OPEN] = Address(chosen.url).scheme
    rows, faults = [], dict[Zone, str]()
    for namespace in Namespace:
        zone, usage = zone_of(namespace), None
        if for_agent and zone is Zone.CLOSED:
            continue
        try:
            usage = None if zone in faults else store.usage(namespace)
        except Unavailable as error:
            faults[zone] = str(error)
        kept = retention.describe(chosen.retention, namespace)
        rows.append(Row(namespace, backends[zone], kept, usage, faults.get(zone, "")))
    return rows


def of_another(store: StorageProvider, url: str) -> list[Row]:
    """Nothing sweeps a store that is used alone."""
    return [Row(each, Address(url).scheme, "always", store.usage(each)) for each in Namespace]
