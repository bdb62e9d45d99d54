"""The commands. Only this package knows Hydra and W&B."""

import atexit
import gc

# Sweeping the libraries' million long-lived objects costs a second on import, and one on exit.
gc.set_threshold(200_000)
atexit.register(gc.freeze)
