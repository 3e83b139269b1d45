"""The mix of pods that a pool has had, and how much of a node's devices that mix could use.

`mixes` has a `Mix` for each numbered resource. `free` is what each device has left, by resource.
"""

from collections import Counter
from dataclasses import dataclass, field
from types import SimpleNamespace

from .nodes import untolerated, wants
from .reading import REQUIRED, dig

WHOLE = 1000
ALL = 256 * WHOLE
HOST = ("cpu", "memory")
LARGEST = 2**50


@dataclass
class Mix:
    arrivals: int = 0
    tallies: dict = field(default_factory=dict)  # (size, rules): pods, their cpu, their memory
    in_force: dict = field(default_factory=dict)
    examples: dict = field(default_factory=dict)  # rules: something that has such a spec


# Learning


def terms_of(spec):
    required = dig(spec, "affinity", "nodeAffinity", REQUIRED)
    return None if required is None else required.get("nodeSelectorTerms") or []


def rules_of(spec):
    """Equal for specs that differ only in order and repetition."""

    def expressions(term):
        listed = term.get("matchExpressions") or []
        return frozenset(
            (e["key"], e["operator"], frozenset(e.get("values") or ())) for e in listed
        )

    def toleration(each):
        value = None if each.get("operator") == "Exists" else each.get("value") or ""
        return each.get("key") or "", each.get("effect") or "", value

    terms = terms_of(spec)
    return (
        frozenset((spec.get("nodeSelector") or {}).items()),
        None if terms is None else frozenset(map(expressions, terms)),
        frozenset(map(toleration, spec.get("tolerations") or [])),
    )


def characters_in(rules):
    pairs, terms, tolerations = rules
    texts = [key + value for key, value in pairs]
    texts += [key + "".join(values) for term in terms or () for key, _, values in term]
    return len("".join(texts + [key + (value or "") for key, _, value in tolerations]))


def two_leading_bits(amount):
    bits = f"{amount:b}"
    return int(bits[:2].ljust(len(bits), "0"), 2)


def commonest(tallies, part):
    counts = Counter()
    for kind, (pods, _, _) in tallies.items():
        counts[kind[part]] += pods
    return sorted(counts, key=lambda each: -counts[each])[:32]


def learn(mixes, pod, names):
    """`names` are numbered resources. Call it when the pod's first event is accepted, unless that
    says it has finished; and when they become numbered, for each unfinished pod by arrival.
    """
    rules = rules_of(pod.spec)
    if any(term.get("matchFields") for term in terms_of(pod.spec) or []):
        return
    cpu, memory = (min(pod.requests.get(each, 0), LARGEST) for each in HOST)
    for name in names:
        if not 0 < pod.requests.get(name, 0) <= ALL or characters_in(rules) > 2048:
            continue
        mix = mixes.setdefault(name, Mix())
        mix.examples.setdefault(rules, SimpleNamespace(spec=pod.spec))
        kind = (pod.requests[name], two_leading_bits(cpu), two_leading_bits(memory)), rules
        pods, all_cpu, all_memory = mix.tallies.get(kind, (0, 0, 0))
        mix.tallies[kind] = pods + 1, all_cpu + cpu, all_memory + memory
        mix.arrivals += 1
        if mix.arrivals % 1024 == 0 or mix.arrivals in [2**power for power in range(10)]:
            sizes, common_rules = commonest(mix.tallies, 0), commonest(mix.tallies, 1)
            mix.in_force = {
                kind: tally
                for kind, tally in mix.tallies.items()
                if kind[0] in sizes and kind[1] in common_rules
            }
        if mix.arrivals % 1024 == 0:
            mix.tallies = {
                kind: (pods // 2, all_cpu // pods * (pods // 2), all_memory // pods * (pods // 2))
                for kind, (pods, all_cpu, all_memory) in mix.tallies.items()
                if pods > 1
            }


# Measuring


def weight_of(amount):
    return ALL // max(amount, 250)


def total_weight(mix):
    return sum(pods * weight_of(size[0]) for (size, _), (pods, _, _) in mix.in_force.items())


def may_run(example, node):
    return wants(example, node) and not untolerated(example, node, ("NoSchedule", "NoExecute"))


def offered(name, node):
    return min(node.allocatable.get(name, 0) // WHOLE * WHOLE, ALL)


def welcome_on(node, nodes, name, mix):
    """The kinds that the node could take if it were empty: how many pods, and what each asks."""
    kinds = []
    for (size, rules), (pods, _, _) in mix.in_force.items():
        alike = [tally for kind, tally in mix.in_force.items() if kind[0] == size]
        count, *sums = map(sum, zip(*alike, strict=True))
        needs = {each: total // count for each, total in zip(HOST, sums, strict=True)}
        example = mix.examples[rules]
        fits = all(node.allocatable.get(each, 0) >= needs[each] for each in HOST)
        if fits and offered(name, node) >= size[0] and may_run(example, node):
            open_to_it = sum(offered(name, each) for each in nodes if may_run(example, each))
            scarcity = min(sum(offered(name, each) for each in nodes) // open_to_it, 64)
            kinds.append((pods * scarcity, size[0], needs))
    return kinds


def on_fitting_devices(kinds, free):
    total = 0
    for pods, amount, _ in kinds:
        fitting = [left for left in free if left >= min(amount, WHOLE)]
        if len(fitting) >= amount // WHOLE:
            total += pods * weight_of(amount) * sum(fitting)
    return total


def usable(kinds, mix, free, spare):
    spare = {each: min(max(spare[each], 0), LARGEST) for each in HOST}
    with_room = [kind for kind in kinds if all(spare[each] >= kind[2][each] for each in HOST)]
    fitting, fed = on_fitting_devices(with_room, free), ALL
    devices = sum(pods * amount for pods, amount, _ in kinds)
    for each in HOST:
        asked = sum(pods * needs[each] for pods, _, needs in kinds)
        if per_device := asked and asked * WHOLE // devices:
            fed = min(fed, spare[each] * WHOLE // per_device)
    return (fitting + min(fitting, fed * total_weight(mix))) // 2


def without(free, numbers, amount):
    return [left - min(amount, WHOLE) * (number in numbers) for number, left in enumerate(free)]


def fitting_numbers(free, amount):
    """The fullest first."""
    numbers = [number for number, left in enumerate(free) if left >= min(amount, WHOLE)]
    return sorted(numbers, key=free.__getitem__)


def beside_unnumbered(free, amounts):
    """What a node's score takes to be free, while pods that have no numbers yet are on it."""
    for amount in sorted(amounts, reverse=True):
        free = without(free, fitting_numbers(free, amount)[: amount // WHOLE or 1], amount)
    return free


# Scoring


def node_score(mixes, requests, node, nodes, spare, free):
    """`nodes` are all that there are, and `spare` is the cpu and memory that the node has left."""
    stranded, spare_after = 0, {each: spare[each] - requests.get(each, 0) for each in HOST}
    for name, mix in mixes.items():
        kinds, amount = welcome_on(node, nodes, name, mix), requests.get(name, 0)
        before = after = free[name]
        numbers = fitting_numbers(before, amount)
        if amount and len(numbers) < (amount // WHOLE or 1):
            return 0
        if amount >= WHOLE:
            after = without(before, numbers[: amount // WHOLE], amount)
        elif amount:
            ways = [without(before, [number], amount) for number in numbers]
            after = max(ways, key=lambda way, kinds=kinds: on_fitting_devices(kinds, way))
        lost = usable(kinds, mix, before, spare) - usable(kinds, mix, after, spare_after)
        stranded += lost // total_weight(mix) - amount
    return 50 + -50 * stranded // (abs(stranded) + 100) if mixes else 0


def choice_score(mixes, requests, node, nodes, free, choice):
    """`choice` has the numbers by resource. Here `free` counts only the pods that have numbers."""
    return sum(
        on_fitting_devices(
            welcome_on(node, nodes, name, mixes[name]), without(free[name], numbers, requests[name])
        )
        for name, numbers in choice.items()
        if name in mixes
    )
