import pytest


@pytest.fixture
def calls(monkeypatch):
    """`calls(owner, name)` gives a list that grows with each call of that function."""

    def watch(owner, name):
        made, function = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args: made.append(args) or function(*args))
        return made

    return watch
