"""Choose the best k rows: python select.py data=mnist35 k=30 selector=pipeline"""

import sys

if __name__ == "__main__":
    from dataworth.cli.select import main

    main()
elif __name__ == "select":
    # This file hides the standard library's `select` wherever that is not built into Python.
    # Whoever imports it by that name wants the real one, so step aside and load that.
    import importlib
    import os

    _path, _here = sys.path[:], os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in _path if os.path.realpath(entry) != _here]
    _self = sys.modules.pop("select")
    try:
        importlib.import_module("select")
    finally:
        sys.path[:] = _path
