"""What the manual takes from the library: its support tables and its figures."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
