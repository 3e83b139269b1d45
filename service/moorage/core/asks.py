"""What a pod's rules of placement ask for, in sentences, and how many nodes have that."""

from collections.abc import Iterable, Iterator, Sequence

from moorage.core.engine import Engine
from moorage.core.model.node_terms import NodeTerm
from moorage.core.model.selectors import EVERYTHING, NOTHING, Selector, selector_text
from moorage.core.nodes.info import NodeInfo
from moorage.core.pods.rules import Rules, Term
from moorage.wire.wording import counted, first_few

_MOST_NAMED = 5


def asks_of(engine: Engine, key: str) -> list[str]:
    cluster = engine.machine.cluster
    pod, nodes = cluster.pods[key], list(cluster.nodes.by_name.values())
    asks = [*_of_nodes(pod.template.rules, nodes), *_of_pods(pod.template.rules)]
    if name := pod.required_node:
        absent = "" if name in cluster.nodes.by_name else ", which is not in the pool"
        asks.insert(0, f"Its node affinity asks for the node {name}{absent}.")
    return asks


def _of_nodes(rules: Rules, nodes: Sequence[NodeInfo]) -> Iterator[str]:
    if rules.node_selector != EVERYTHING:
        term = NodeTerm(rules.node_selector, frozenset())
        yield f"Its nodeSelector asks for {_met_by([term], nodes)}"
    if rules.required_nodes is not None:
        yield f"Its node affinity asks for {_met_by(rules.required_nodes, nodes)}"
    for weight, term in rules.preferred_nodes:
        yield f"With weight {weight}, it prefers {_met_by([term], nodes)}"


def _met_by(terms: Iterable[NodeTerm], nodes: Sequence[NodeInfo]) -> str:
    terms = sorted(terms, key=_term_text)
    count = sum(any(each.matches(node.name, node.labels) for each in terms) for node in nodes)
    asked = " or ".join(map(_term_text, terms)) or "no node"
    text = f"{asked}, which {count:,} of {counted(len(nodes), 'node')} can give."
    return text if count else " ".join([text, *_on_offer(terms, nodes)])


def _on_offer(terms: Iterable[NodeTerm], nodes: Sequence[NodeInfo]) -> Iterator[str]:
    """A requirement that no node meets by itself is most often a slip in a label."""
    unmet = {
        each.key
        for term in terms
        for each in term.labels.requirements
        if each.key and not any(each.admits(node.labels.get(each.key)) for node in nodes)
    }
    for key in sorted(unmet):
        values = sorted({node.labels[key] for node in nodes if key in node.labels})
        if values:
            yield f"The nodes' values of {key} are {first_few(values, _MOST_NAMED)}."
        else:
            yield f"No node has the label {key}."


def _term_text(term: NodeTerm) -> str:
    if term.labels == NOTHING:
        return "an empty term, which no node meets"
    return selector_text(term.labels & Selector(term.names))


def _of_pods(rules: Rules) -> Iterator[str]:
    def where(term: Term, having: str) -> str:
        return f"a {term.topology} {having} {_pods_text(term, rules.namespace)}"

    for term in rules.requires:
        yield f"Its pod affinity asks for {where(term, 'that has a')}."
    for term in rules.repels:
        yield f"Its pod anti-affinity asks for {where(term, 'that has no')}."
    for term in rules.prefers:
        having = "that has a" if term.weight > 0 else "that has no"
        yield f"With weight {abs(term.weight)}, it prefers {where(term, having)}."
    for spread in rules.spreads:
        verb, rule = "asks" if spread.hard else "prefers", spread.constraint
        yield (
            f"It {verb} to spread each {_selected(spread.selector)} over {rule.topology_key}, "
            f"with a skew of at most {rule.max_skew}."
        )


def _pods_text(term: Term, own_namespace: str) -> str:
    [(selector, names, by_labels)] = term.pod_set.query.clauses
    if by_labels == EVERYTHING:
        return f"{_selected(selector)} in any namespace"
    places = [f"namespace {first_few(sorted(names), _MOST_NAMED)}"] if names else []
    places += [f"a namespace with {selector_text(by_labels)}"] if by_labels else []
    is_own = names == {own_namespace} and not by_labels
    return _selected(selector) + ("" if is_own else f" in {' or '.join(places)}")


def _selected(selector: Selector) -> str:
    if selector == NOTHING:
        return "pod that its missing labelSelector selects (none)"
    return "pod" if selector == EVERYTHING else f"pod with {selector_text(selector)}"
