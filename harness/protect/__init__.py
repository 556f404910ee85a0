"""What Ghost Thread has to cover in a victim."""

from seqct.harness.protect.regions import Protection, Region, regions_to_protect

__all__ = ["Protection", "Region", "regions_to_protect"]
