"""Kubernetes's quantities, as exact numbers."""

import math
from fractions import Fraction

from agonize.errors import BadInput
from agonize.rehearse.documents import Document


def parsed(value: object) -> Fraction:
    from kubernetes.utils import parse_quantity

    return Fraction(parse_quantity(value))


def amount_of(value: object, name: str, owner: Document) -> Fraction:
    try:
        return parsed(value)
    except (ValueError, ArithmeticError):
        raise BadInput(f"{owner.place}: {name} of {owner} is no quantity: {value!r}.") from None


def quantity(name: str, amount: Fraction) -> str:
    """Rounded up."""
    return f"{math.ceil(amount * 1000)}m" if name.endswith("cpu") else str(math.ceil(amount))
