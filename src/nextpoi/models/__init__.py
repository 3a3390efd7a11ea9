"""The model contract, the training loop and the models."""

import os

# PyTorch's threads spin between operations. By default they spin so long that one other busy
# program makes training tens of times slower. This counts only if PyTorch is not yet loaded.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
