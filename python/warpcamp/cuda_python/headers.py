"""A toolkit has all its headers in `$CUDA_HOME/include`. warpcamp's are in several folders."""

import os
from collections.abc import Iterable


def missing_from(folders: Iterable[str]) -> list[str]:
    """The rest of the toolkit's headers, if a compiler's search path has the first of them."""
    home = os.environ.get("WARPCAMP_CUDA_HOME")
    if not home or os.path.join(home, "include") not in map(os.path.normpath, folders):
        return []
    return os.environ["WARPCAMP_CUDA_INCLUDE"].split(os.pathsep)
