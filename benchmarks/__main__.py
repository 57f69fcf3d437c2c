"""`python benchmarks [NAME...]`: all the benchmarks, or some, each in a process of its own."""

import subprocess
import sys
from pathlib import Path

NAMES = [
    "duels",
    "markets",
    "players",
    "models",
    "models_default_run",
    "runs",
    "classroom",
    "logs",
    "tables",
    "games",
    "shrinkers",
    "recommenders",
    "replies",
    "auctions",
    "compare",
    "features",
    "calibration",
    "calibration_games",
    "compare_calibration",
]

failed = False
for name in sys.argv[1:] or NAMES:
    print(f"\n{name}", flush=True)
    failed |= bool(subprocess.call([sys.executable, Path(__file__).with_name(f"{name}.py")]))
sys.exit(failed)
