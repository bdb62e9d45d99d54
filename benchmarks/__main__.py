"""`make bench`, or `python -m benchmarks NAME...`. Each module with a `main` is a benchmark."""

import importlib
import pkgutil
import sys

import benchmarks
from benchmarks.timing import hardware

names = [
    module.name
    for module in pkgutil.iter_modules(benchmarks.__path__)
    if module.name != "__main__"
    and hasattr(importlib.import_module(f"benchmarks.{module.name}"), "main")
]
if strangers := set(sys.argv[1:]) - set(names):
    sys.exit(f"No benchmark is called {strangers.pop()}. Choose from: {', '.join(names)}.")
print(hardware())
for name in sys.argv[1:] or names:
    module = importlib.import_module(f"benchmarks.{name}")
    print(f"\n## {name}: {module.__doc__.splitlines()[0]}\n", flush=True)
    module.main()
