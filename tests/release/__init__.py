"""What each release offered and stored, in a folder named for its version. `pin.py` writes one."""

from pathlib import Path

RELEASES = sorted(Path(__file__).parent.glob("v[0-9]*"))
