"""`recproof.simulate`."""

from recproof.data.shop import Shop, ShopPlan, generate


def simulate(
    *,
    users: int = 2_000,
    items: int = 500,
    events: int = 60_000,
    days: int = 180,
    repeats: float = 0.1,
    funnel: bool = True,
    seed: int = 0,
) -> Shop:
    """Generate a shop with known tastes, a long tail, trends, and new users and items.

    Args:
        users: How many customers it has. The least active may never visit.
        items: How many items it stocks. A fifth are released along the way.
        events: The exact number of events.
        days: How long it trades, from 2024-01-01.
        repeats: The share of views that go to one of the customer's staples.
        funnel: Views lead to carts and purchases. Without it, every event is a purchase.
        seed: The same seed gives the same shop.
    """
    return generate(ShopPlan(**locals()))
