"""All that the service can be asked, apart from a call. No operation gives a secret's value."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from apps.core.actors import StaffRole
from apps.system.api.audit import Acceptance, AuditPage, AuditSearch, ChainStatus
from apps.system.api.connectors import Connector, ConnectorChange, ConnectorList, FirstUses
from apps.system.api.destinations import NewDestination, Outgoing, SendResult
from apps.system.api.protocol import Named, Nothing, SystemMessage
from apps.system.api.secrets import KeyRotation, KeyStatus, NewSecret, SecretInfo, SecretList

In = TypeVar("In", bound=SystemMessage)
Out = TypeVar("Out", bound=SystemMessage)


@dataclass(frozen=True)
class Operation(Generic[In, Out]):
    #: Finishes the sentence "Only an admin may …".
    action: str
    takes: type[In]
    gives: type[Out]
    role: StaffRole = StaffRole.ADMIN
    agent_may: bool = False

    @property
    def name(self) -> str:
        return self.action.replace(" ", "-")


LIST_SECRETS = Operation("list secrets", Nothing, SecretList, StaffRole.VIEWER, agent_may=True)
SET_SECRET = Operation("set a secret", NewSecret, SecretInfo)
REMOVE_SECRET = Operation("remove a secret", Named, Nothing)
CHECK_KEY = Operation("check the master key", Nothing, KeyStatus)
ROTATE_KEY = Operation("rotate the master key", KeyRotation, KeyStatus, StaffRole.OWNER)

LIST_CONNECTORS = Operation(
    "list connectors", Nothing, ConnectorList, StaffRole.VIEWER, agent_may=True
)
GET_CONNECTOR = Operation("see a connector", Named, Connector, StaffRole.VIEWER, agent_may=True)
ADD_CONNECTOR = Operation("add a connector", Connector, Connector)
CHANGE_CONNECTOR = Operation("change a connector", ConnectorChange, Connector)
REMOVE_CONNECTOR = Operation("remove a connector", Named, Nothing)
COLLECT_FIRST_USES = Operation("collect first uses", Nothing, FirstUses, StaffRole.MEMBER)

SET_DESTINATION = Operation("set a destination", NewDestination, Nothing)
REMOVE_DESTINATION = Operation("remove a destination", Named, Nothing)
SEND = Operation("send to a destination", Outgoing, SendResult, StaffRole.MEMBER)

SEARCH_AUDIT = Operation(
    "read the audit log", AuditSearch, AuditPage, StaffRole.VIEWER, agent_may=True
)
VERIFY_AUDIT = Operation("verify the audit log", Nothing, ChainStatus, StaffRole.MEMBER)
ACCEPT_FAULTS = Operation(
    "accept damage to the audit log", Acceptance, ChainStatus, StaffRole.OWNER
)
