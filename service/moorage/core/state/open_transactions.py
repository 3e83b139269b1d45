"""A guard against work that would give a wrong answer, or keep one, inside a transaction."""

from moorage.core.model.errors import BrokenInvariant


class OpenTransactions(list[bool]):
    """For each open `Transaction`, outermost first, whether it is journalled."""

    def refuse_any(self, work: str) -> None:
        if self:
            raise BrokenInvariant(f"{work} is not allowed inside a transaction")

    def refuse_unjournalled(self, work: str) -> None:
        if False in self:
            raise BrokenInvariant(f"{work} is not allowed inside an unjournalled transaction")
