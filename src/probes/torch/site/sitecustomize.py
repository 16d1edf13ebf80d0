"""Installs Ringside's import hook, then runs the sitecustomize that this one hides.

The job's other programs run this too, so it must be valid in every Python from 2.6 on.
"""

import os
import sys

_folder = os.path.dirname(os.path.abspath(__file__))
if (
    tuple(sys.version_info) >= (3, 8)
    and os.environ.get("RINGSIDE_DIR")
    and os.environ.get("RINGSIDE_TORCH") not in ("off", "0")
):
    __import__("ringside_import_hook").install()
    del sys.modules["ringside_import_hook"]

sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _folder]
_own = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as error:
    if getattr(error, "name", __name__) != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, _own)
