"""Random histories from tiny alphabets, so that names, labels and rules keep colliding.

A history is a list of `Round`s. It is written with the plain scheduler looking on, so that its
events can answer real binds and delete real victims; once written it is plain data.
"""

from .author import Author, Round
from .claim_author import ClaimAuthor
from .device_author import DeviceAuthor
from .dice import Dice
from .sharing_author import SharingAuthor
from .themes import THEMES

__all__ = ["THEMES", "Round", "write_history"]


def write_history(theme, seed):
    author = SharingAuthor if theme.sharing else Author
    if theme.equipment:
        author = ClaimAuthor if theme.equipment.claims else DeviceAuthor
    return author(theme, Dice(seed)).write()
