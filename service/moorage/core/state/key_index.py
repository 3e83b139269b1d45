"""A mapping from a name to a set of keys, which holds no empty set."""


def index_key(index: dict[str, set[str]], name: str, key: str, present: bool) -> None:
    if present:
        index.setdefault(name, set()).add(key)
    else:
        index[name].remove(key)
        if not index[name]:
            del index[name]
