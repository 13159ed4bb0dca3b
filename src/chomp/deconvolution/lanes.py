"""Four traces side by side in a SIMD register, since a filter cannot be vectorised along time.

Lanes never mix, so a trace's result does not depend on its neighbours.
"""

from chomp.lanes import accessors, total

__all__ = ["LANES", "load", "splat", "store", "total"]

LANES = 4
load, store, splat = accessors(8 * LANES)
