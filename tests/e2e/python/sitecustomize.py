"""Python runs this first in every program that the tests start.

Those programs are short, and would spend a quarter of their time looking for garbage among their imports.
"""

import atexit
import gc

gc.disable()
# Python collects once more as it ends, but not what is frozen.
atexit.register(gc.freeze)
