"""A set of pods that some rule speaks of, such as those that an affinity term selects."""

from enum import Enum, auto
from typing import NamedTuple

from moorage.core.columns.counts import NodeCounts
from moorage.core.model.selectors import Labels, Matcher, Selector


class Role(Enum):
    """What a set of pods is wanted for."""

    REPELS = auto()  # a required anti-affinity term
    REQUIRES = auto()  # a required affinity term
    PREFERS = auto()  # a preferred term of either kind
    ALL_TERMS = auto()  # several required terms at once
    SPREADS = auto()  # a spread constraint, which leaves out terminating pods
    SERVICE = auto()
    BUDGET = auto()


# Plugins are not told that a pod is in a set with one of these roles, so joining such a set
# changes no class. The exception is the set of a pod's own spread constraint, which exists before
# the pod does and so is never joined later.
UNREAD_ROLES = (Role.BUDGET, Role.SPREADS)
# Sets with these roles come and go with their objects, and list their members. The others do not,
# because one pod can bring dozens of sets that each hold every pod of the pool.
OBJECT_ROLES = (Role.SERVICE, Role.BUDGET)


class Clause(NamedTuple):
    """Selects the pods with these labels, in the namespaces that are named or selected."""

    selector: Selector
    namespaces: frozenset[str]
    namespace_selector: Selector | None = None


class Query(NamedTuple):
    """The key of a `PodSet`: rules with equal queries share one set."""

    role: Role
    clauses: frozenset[Clause]  # a member meets all of them
    subject: str = ""  # a term's topology key, or the key of the Service or budget


def query_in(namespace: str, selector: Selector, role: Role, subject: str = "") -> Query:
    return Query(role, frozenset([Clause(selector, frozenset([namespace]))]), subject)


class PodSet:
    """The pods that meet a query, counted by node."""

    __slots__ = (
        "_matcher",
        "_scopes",
        "members",
        "members_by_node",
        "number",
        "query",
        "selector",
        "term_owners",
    )

    def __init__(self, query: Query, number: int) -> None:
        self.query = query
        self.number = number
        self.selector = Selector.all_of(clause.selector for clause in query.clauses)
        self._matcher = Matcher(self.selector)
        scopes = {(clause.namespaces, clause.namespace_selector) for clause in query.clauses}
        self._scopes = [(names, selector and Matcher(selector)) for names, selector in scopes]
        self.members: set[str] = set()  # only of a Service or a budget
        self.members_by_node = NodeCounts(of_pod_set=True)
        # The pods that have this set as a term of theirs. Each counts by the term's weight.
        self.term_owners = NodeCounts(of_pod_set=True)

    def includes(
        self, namespace: str, namespace_labels: Labels, labels: Labels, terminating: bool
    ) -> bool:
        if terminating and self.query.role is Role.SPREADS:
            return False
        return all(
            namespace in names or (matcher and matcher.matches(namespace_labels))
            for names, matcher in self._scopes
        ) and self._matcher.matches(labels)
