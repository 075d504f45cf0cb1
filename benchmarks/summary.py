"""`make bench`, and with `long` as its argument `make bench-long`. Each benchmark also runs alone."""

import sys
from importlib import import_module

from ratios import summarise

SUITES = {
    "quick": ("review", "channel", "wake", "batch"),
    "long": ("scale", "symbols", "audit", "transcripts"),
}

if __name__ == "__main__":
    names = SUITES["long" if "long" in sys.argv[1:] else "quick"]
    summarise(*(import_module(f"bench_{name}").ratios for name in names))
