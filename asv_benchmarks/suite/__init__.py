"""The asv suite. asv imports this file before anything imports Numba."""

import os

# A cache shared between commits could run one commit's kernels under another's name.
if "ASV_COMMIT" in os.environ:
    os.environ["NUMBA_CACHE_DIR"] = os.path.join(
        os.environ["ASV_ENV_DIR"], "numba-cache", os.environ["ASV_COMMIT"]
    )
