"""`python value.py`: what each row is worth."""

import math

from omegaconf import DictConfig

from dataworth import catalog
from dataworth.cli.folder import run_folder, shown
from dataworth.cli.launch import launch, settings
from dataworth.settings import Natural, check


def main() -> None:
    launch("value", task)


def task(composed: DictConfig) -> None:
    # Imports come as late as they can, so that `--help` and a mistake answer at once.
    from dataworth.valuation.budget import Budget

    with run_folder() as folder:
        config = settings(composed, "value")
        check("seed", config["seed"], Natural)
        method, budget = catalog.choose("method", config["method"]), Budget(**config["budget"])
        logger = catalog.choose("logger", config["logger"])()

        from dataworth import jobs
        from dataworth.data.load import load
        from dataworth.report.progress import progress_bar
        from dataworth.training.problem import Problem, Recipe
        from dataworth.valuation.run import Progress

        recipe = Recipe(*(config[key] for key in Recipe.KEYS))
        problem = Problem(load(config["data"], recipe.task), recipe)
        with logger.start(config, folder) as tracker:
            with progress_bar(method.name, shown=True) as draw:

                def watch(now: Progress) -> None:
                    draw(now)
                    if math.isfinite(now.error):
                        tracker.log({"fits": now.fits, "convergence/error": now.error})

                result = jobs.value_problem(problem, method, budget, watch)
            result.about["config"] = config
            result.save(folder)
            print(f"{result}\n\nValues:  {shown(folder / 'values.csv')}")
            print(f"Summary: {shown(folder / 'summary.json')}")
            tracker.histogram("values/histogram", result.values)
            tracker.table("values/table", result.columns())
            tracker.summarise({key: getattr(result, key) for key in ("status", "fits", "seconds")})
