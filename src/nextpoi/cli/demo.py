"""`demo`: the whole job on a simulated city."""

import nextpoi
from nextpoi.cli import display
from nextpoi.cli.arguments import AsJson, Device, Seed
from nextpoi.progress import Progress

_MODELS = "ranker,mrhl,mcmg,popular,frequent,recent,nearby"


def demo(
    *, checkins: int = 30_000, seed: Seed = 0, device: Device = "auto", as_json: AsJson = False
) -> None:
    """Simulate a city, then train, evaluate and recommend. It writes no file.

    Example: nextpoi demo

    Args:
        checkins: The size of the simulated log.
    """
    progress = Progress(show=True)
    log = nextpoi.simulate(checkins, seed=seed)
    progress.say(f"Step 1 of 3: simulated a city with {display.sizes(log.sizes())}")
    progress.say(
        "Step 2 of 3: scoring the main models on the newest check-ins, which it has not seen"
    )
    evaluation = nextpoi.evaluate(log, _MODELS, seed=seed, device=device)
    progress.say("Step 3 of 3: training the default model for use")
    recommender = nextpoi.train(log, seed=seed, device=device)
    user = log.users[0]
    answer = recommender.recommend(user, k=5)
    if as_json:
        document = {"simulated": True, **evaluation.to_dict(), "user": user, **answer.to_dict()}
        display.print_json(document | {"notes": evaluation.notes + answer.notes})
        return
    display.show_evaluation(evaluation)
    display.say(
        f"\nWhere simulated user {user} goes next, by {recommender.model.name}, after "
        f"{answer.history_length} check-ins",
        "bold",
    )
    display.show_answer(answer)
    display.say("With a log of your own: nextpoi train visits.csv -o city.nextpoi")
