"""`demo`: the whole job on a simulated city."""

import shlex
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import nextpoi
from nextpoi.cli import display
from nextpoi.cli.arguments import AsJson, Device, Seed
from nextpoi.files import cache_folder, make_folder
from nextpoi.progress import Progress
from nextpoi.tables import worded_sizes

# Without MCMG, which needs several times as long as all of these together.
_MODELS = "ranker,mrhl,popular,frequent,recent,nearby"


def demo(
    *,
    checkins: int = 30_000,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    seed: Seed = 0,
    device: Device = "auto",
    as_json: AsJson = False,
) -> None:
    """Simulate a city, then train, evaluate and recommend.

    Example: nextpoi demo

    Args:
        checkins: The size of the simulated log.
        output: Where to save the model. By default, in ~/.cache/nextpoi.
    """
    progress = Progress(show=True)
    log = nextpoi.simulate(checkins, seed=seed)
    progress.say(f"Step 1 of 3: simulated a city with {worded_sizes(log.sizes())}")
    progress.say("Step 2 of 3: scoring some models on the newest check-ins, which are held out")
    evaluation = nextpoi.evaluate(log, _MODELS, seed=seed, device=device)
    progress.say("Step 3 of 3: training the default model for use")
    recommender = nextpoi.train(log, seed=seed, device=device)
    recommender.save(output := output or make_folder(cache_folder()) / "demo.nextpoi")
    user = log.users[0]
    answer = recommender.recommend(user, k=5)
    if as_json:
        document = {
            "simulated": True,
            "output": str(output),
            **evaluation.to_dict(),
            "user": user,
            **answer.to_dict(),
        }
        display.print_json(document | {"notes": evaluation.notes + answer.notes})
        return
    display.show_tables(evaluation.tables()[:1])
    display.show_notes(log.source.notes)
    display.say(
        f"\nWhere simulated user {user} goes next, by {recommender.model.name}, after "
        f"{answer.history_length} check-ins",
        "bold",
    )
    display.show_answer(answer)
    display.say("With a log of your own: nextpoi train visits.csv -o city.nextpoi")
    display.say(f"To try this model on a map, run: nextpoi serve {shlex.quote(str(output))}")
    display.say("Then open http://127.0.0.1:8000")
