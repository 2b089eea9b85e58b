"""How jobs share a pool: order, shares and reclaim."""
