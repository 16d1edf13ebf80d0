"""Runs ringside-generate, whose usage text lists the settings."""

import json

from support import BUILD, run

GENERATOR = BUILD / "bin" / "ringside-generate"


def flags(settings):
    return [
        word
        for name, value in settings.items()
        for word in ("--" + name.replace("_", "-"), str(value))
    ]


def generate(folder, timeout=120, **settings):
    """Records a simulated job in `folder`, and returns what was planted."""
    return json.loads(run(GENERATOR, folder, *flags(settings), timeout=timeout).stdout)
