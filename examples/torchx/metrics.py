"""Prints the node's load and free memory until it is stopped."""

import argparse
import os
import time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--interval", type=float, default=5.0)
    interval = parser.parse_args().interval
    while True:
        free = os.sysconf("SC_AVPHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        print(f"load={os.getloadavg()[0]:.2f} free_mib={free >> 20}", flush=True)
        time.sleep(interval)


if __name__ == "__main__":
    main()
