"""All that the service can be asked, apart from a call. No operation gives a secret's value."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from apps.core.actors import StaffRole
from apps.system.api.audit import Acceptance, Entries, Search, Verdict
from apps.system.api.connectors import Connector, Connectors, FirstUses, Revision
from apps.system.api.secrets import KeyRotation, KeyStatus, NewSecret, SecretInfo, Secrets
from apps.system.api.wire import Message, Named, Nothing

In = TypeVar("In", bound=Message)
Out = TypeVar("Out", bound=Message)


@dataclass(frozen=True)
class Operation(Generic[In, Out]):
    #: Finishes the sentence "Only an admin may …".
    action: str
    takes: type[In]
    gives: type[Out]
    rank: StaffRole = StaffRole.ADMIN
    agent_may: bool = False

    @property
    def path(self) -> str:
        return f"/do/{self.action.replace(' ', '-')}"


LIST_SECRETS = Operation("list secrets", Nothing, Secrets, StaffRole.VIEWER, agent_may=True)
SET_SECRET = Operation("set a secret", NewSecret, SecretInfo)
REMOVE_SECRET = Operation("remove a secret", Named, Nothing)
CHECK_KEY = Operation("check the master key", Nothing, KeyStatus)
ROTATE_KEY = Operation("rotate the master key", KeyRotation, KeyStatus, StaffRole.OWNER)

LIST_CONNECTORS = Operation(
    "list connectors", Nothing, Connectors, StaffRole.VIEWER, agent_may=True
)
GET_CONNECTOR = Operation("see a connector", Named, Connector, StaffRole.VIEWER, agent_may=True)
ADD_CONNECTOR = Operation("add a connector", Connector, Connector)
CHANGE_CONNECTOR = Operation("change a connector", Revision, Connector)
REMOVE_CONNECTOR = Operation("remove a connector", Named, Nothing)
COLLECT_FIRST_USES = Operation("collect first uses", Nothing, FirstUses, StaffRole.MEMBER)

SEARCH_AUDIT = Operation("read the audit log", Search, Entries, StaffRole.VIEWER, agent_may=True)
VERIFY_AUDIT = Operation("verify the audit log", Nothing, Verdict, StaffRole.MEMBER)
ACCEPT_FAULTS = Operation("accept damage to the audit log", Acceptance, Verdict, StaffRole.OWNER)
