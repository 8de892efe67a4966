"""What the readers return."""

from __future__ import annotations

import sys
from typing import Any, Dict

from ._support import warn


class Batch(Dict[str, Any]):
    """Names, in order, to a tensor or a list of tensors. `meta` is a JSON value, or None."""

    meta: Any = None

    def __copy__(self) -> Batch:
        # torch's default collate copies the first sample and replaces its items. This call, by way of `copy.copy`,
        # is the only sign of that which does not need torch to be imported and patched beforehand.
        caller = sys._getframe(1).f_back
        place = caller and (caller.f_globals.get("__name__"), caller.f_code.co_name)
        if self.meta is not None and place == ("torch.utils.data._utils.collate", "collate"):
            warn(
                "torch's default collate keeps only the first sample's meta. Pass collate_fn=tensorwire.torch.collate "
                "to keep every sample's, or return dict(batch) from the dataset to leave meta out"
            )
        clone = type(self).__new__(type(self))
        clone.update(self)
        vars(clone).update(vars(self))
        return clone
