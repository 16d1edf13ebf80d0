"""Watches PyTorch through the bridge, and from Python until that is ready."""

from __future__ import annotations

from typing import Any

import torch

from . import recorder
from .bridge import Bridge
from .build import IS_KNOWN_TORCH, BridgeRequest
from .fallback import Fallback
from .groups import Groups
from .operators import operators

_UNKNOWN = f"PyTorch {torch.__version__} is not one that this Ringside knows (2.5 to 2.16)"


class Watchers:
    """Both number operations through the same groups, so the change loses no count."""

    def __init__(self, groups: Groups) -> None:
        self._groups = groups
        self._operators = list(operators())
        self._bridge: Bridge | None = None
        self._fallback: Fallback | None = None
        self._request: BridgeRequest | None = None

    def activate(self) -> bool:
        """Records from now on, again in a forked child. False if it cannot."""
        if self._bridge:
            self._bridge.activate()
            return True
        self._request = BridgeRequest()
        if not IS_KNOWN_TORCH:
            return self._start_unknown_torch()
        self._take_bridge()
        if not self._bridge:
            self._fallback = self._fallback or Fallback(
                self._groups, self._operators, self._take_bridge
            )
            self._fallback.activate()
        return True

    def _load(self) -> str | None:
        """Returns why it could not, if the request has an outcome."""
        request = self._request
        if request is None or request.outcome is None:
            return None
        self._request = None
        if isinstance(request.outcome, str):
            return request.outcome
        try:
            self._bridge = Bridge(request.outcome, self._groups, self._operators)
        except OSError as error:
            return str(error)
        self._bridge.activate()
        if self._fallback:
            self._fallback.records_ranges = False
        return None

    def _take_bridge(self) -> None:
        if why := self._load():
            recorder.warn(
                f"PyTorch's times are approximate, because the bridge is not built: {why}"
            )

    def _start_unknown_torch(self) -> bool:
        """Only a bridge that has passed its trial is safe, and a late one would miscount."""
        why = self._load() or "the bridge is still being built and tried, for the next job"
        self._request = None
        if self._bridge:
            recorder.warn(
                f"{_UNKNOWN}; it passed a trial and is recorded; RINGSIDE_TORCH=off stops that"
            )
        else:
            recorder.warn(f"{_UNKNOWN}, and its calls are not recorded: {why}; upgrade Ringside")
        return self._bridge is not None

    def end_wait(self, work: Any, outcome: int) -> None:
        if self._fallback:
            self._fallback.end_wait(work, outcome)

    def settle(self) -> None:
        """Records what is known of finished work, and forgets the groups."""
        for watcher in (self._fallback, self._bridge):
            if watcher:
                watcher.settle()
