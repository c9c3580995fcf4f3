#!/usr/bin/env python3
"""Time scrub against convert, and split at two sizes: text.py DIR SLUICE

DIR holds tickets.csv from make_data.py. Figures are medians of three runs.
"""
import sys
import tempfile
from pathlib import Path
from statistics import median

from compare import run


def report(name, command):
    runs = [run(command)[0] for _ in range(3)]
    wall, rss = (median(r[figure] for r in runs) for figure in ("wall_s", "rss_mb"))
    print(f"{name:30}{wall:7.2f} s{rss:6.0f} MB", flush=True)


def write_families(folder, parents):
    """Five children to a parent, in no order."""
    with open(folder / "Parent.csv", "w") as parent, open(folder / "Child.csv", "w") as child:
        parent.write("Order ID,Name\n")
        parent.writelines(f"{i},Customer {i}\n" for i in range(parents))
        child.write("Order ID,Line,Amount\n")
        child.writelines(f"{i * 7919 % parents},{i},{i % 1000}.50\n" for i in range(5 * parents))


def main():
    tickets, sluice = Path(sys.argv[1], "tickets.csv"), sys.argv[2]
    with tempfile.TemporaryDirectory(dir=tickets.parent) as name:
        tmp = Path(name)
        report("convert", [sluice, "convert", tickets, tmp / "out.parquet"])
        report("scrub", [sluice, "scrub", tickets, tmp / "out.csv"])
        report("scrub --polybase", [sluice, "scrub", tickets, tmp / "out.txt", "--polybase"])
        for parents in (500_000, 2_000_000):
            write_families(tmp, parents)
            report(f"split, {parents:,} parents",
                   [sluice, "split", tmp / "Parent.csv", tmp / "Child.csv", "--key", "Order ID", "--target", tmp / "parts", "--parts", "200"])


if __name__ == "__main__":
    main()
