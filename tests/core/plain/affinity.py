"""Affinity and anti-affinity between pods."""

from .reading import PREFERRED, REQUIRED, dig, expressions_of, labels_of, selects


def selector_of(term, owner):
    """The term's selector, with the label keys that it names filled in from its owner."""
    if term.get("labelSelector") is None:
        return None
    expressions = expressions_of(term["labelSelector"])
    present = [each["key"] for each in expressions]
    for keys, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")):
        for key in term.get(keys) or []:
            if key in owner.first_labels and key not in present:
                values = [owner.first_labels[key]]
                expressions.append({"key": key, "operator": operator, "values": values})
    return {"matchExpressions": expressions}


def namespace_labels(name, world):
    namespace = world.get("Namespace", name)
    return (labels_of(namespace) if namespace else {}) | {"kubernetes.io/metadata.name": name}


def matches(term, owner, other, world):
    listed, selector = term.get("namespaces") or [], term.get("namespaceSelector")
    if not listed and selector is None:
        listed = [owner.namespace]
    return (
        other.namespace in listed or selects(selector, namespace_labels(other.namespace, world))
    ) and selects(selector_of(term, owner), other.labels)


def together(term, first, second):
    key = term["topologyKey"]
    return key in first.labels and first.labels[key] == second.labels.get(key)


def terms_of(pod, side, strength):
    return dig(pod.spec, "affinity", side, strength, default=[])


def attracted(pod, node, world):
    terms = terms_of(pod, "podAffinity", REQUIRED)
    if not terms:
        return True
    if any(term["topologyKey"] not in node.labels for term in terms):
        return False
    homes = [
        home
        for other, home in world.placed
        if all(matches(term, pod, other, world) for term in terms)
        and any(term["topologyKey"] in home.labels for term in terms)
    ]
    if not homes:  # the first of a group that keeps together may start anywhere
        return all(matches(term, pod, pod, world) for term in terms)
    return all(any(together(term, node, home) for home in homes) for term in terms)


def repels(owner, home, other, where, world, combine):
    terms = terms_of(owner, "podAntiAffinity", REQUIRED)
    return bool(terms) and combine(
        together(term, home, where) and matches(term, owner, other, world) for term in terms
    )


def between_pods(pod, node, world, args):
    if not attracted(pod, node, world):
        return ["node(s) didn't match pod affinity rules"]
    combine = all if args["antiAffinityMatch"] == "all" else any
    if any(repels(pod, node, other, home, world, combine) for other, home in world.placed):
        return ["node(s) didn't match pod anti-affinity rules"]
    if any(repels(other, home, pod, node, world, any) for other, home in world.placed):
        return ["node(s) didn't satisfy existing pods anti-affinity rules"]
    return []


def preferences(pod):
    return [
        (sign * each["weight"], each["podAffinityTerm"])
        for side, sign in (("podAffinity", 1), ("podAntiAffinity", -1))
        for each in terms_of(pod, side, PREFERRED)
    ]


def scores(pod, nodes, world, args):
    sums = [0] * len(nodes)
    if args.get("ignorePreferredTermsOfExistingPods") and not preferences(pod):
        return sums
    hard = args.get("hardPodAffinityWeight", 1)
    for other, home in world.placed:
        theirs = preferences(other) + [(hard, t) for t in terms_of(other, "podAffinity", REQUIRED)]
        pulls = [each for each in preferences(pod) if matches(each[1], pod, other, world)]
        pulls += [each for each in theirs if matches(each[1], other, pod, world)]
        for weight, term in pulls:
            for index, node in enumerate(nodes):
                sums[index] += weight * together(term, node, home)
    low, high = min(sums), max(sums)
    return [int(100 * ((each - low) / (high - low))) if high > low else 0 for each in sums]
