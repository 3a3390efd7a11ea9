import subprocess
import sys

import numpy as np
import pytest
import torch

import nextpoi
from nextpoi.errors import DataError, ModelError, OptionError
from nextpoi.models.registry import make_models
from nextpoi.models.training import Trainer
from nextpoi.models.training_options import TrainingOptions
from tests.support import train, walks


def climbing_trainer(**options):
    """One weight that each epoch raises by 1."""
    network = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(network.weight)
    options = TrainingOptions(learning_rate=1, **options)
    run = nextpoi.Run(np.arange(10))
    return Trainer("test", network, lambda batch: -network.weight.sum(), options, run)


def test_it_stops_when_patience_ends_and_keeps_the_best_weights():
    trainer, scores = climbing_trainer(), iter([0.1, 0.3, 0.3, 0.2, 0.9])
    fit = trainer.train(lambda: next(scores), patience=2)
    assert (fit.epochs, len(fit.curve)) == (2, 4)
    assert trainer.network.weight.item() == pytest.approx(2, abs=1e-3)


def test_without_validation_it_runs_every_epoch():
    trainer = climbing_trainer(epochs=4)
    assert trainer.train(None).epochs == 4
    assert trainer.network.weight.item() == pytest.approx(4, abs=1e-3)


def test_the_average_is_what_is_validated_and_kept_but_not_what_is_trained():
    trainer, seen = climbing_trainer(epochs=30, averaged_epochs=3), []
    trainer.train(lambda: seen.append(trainer.network.weight.item()) or len(seen))
    # A moving average over 3 steps trails a steady climb by 2.
    assert seen[-1] == pytest.approx(28, abs=0.01)
    assert trainer.network.weight.item() == seen[-1]
    unvalidated = climbing_trainer(epochs=30, averaged_epochs=3)
    unvalidated.train()
    assert unvalidated.network.weight.item() == seen[-1]


def test_each_epoch_sees_each_sample_once_in_a_new_order():
    trainer = climbing_trainer(batch_size=4)
    first, second = (np.concatenate(trainer.batches(epoch)).tolist() for epoch in (1, 2))
    assert sorted(first) == list(range(10))
    assert first != second


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_loss_that_turns_nan_names_the_fix(city, precision):
    with pytest.raises(ModelError, match=r"NaN.*learning_rate=0\.001"):
        train(city, nextpoi.MRHL(learning_rate=1e30, precision=precision))


def test_seeds_differ_and_leave_the_callers_random_state_alone(city):
    before = torch.get_rng_state()
    a, b = (train(city, nextpoi.MRHL(epochs=1), seed=s).model.state()["tables"] for s in (0, 1))
    assert not np.allclose(a, b)
    assert torch.equal(torch.get_rng_state(), before)


def test_training_keeps_to_the_callers_thread_count():
    script = (
        "import torch, nextpoi; torch.set_num_threads(1);"
        "nextpoi.train(nextpoi.simulate(500), options={'epochs': 1}, progress=False);"
        "print(torch.get_num_threads())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1\n"


def test_a_log_too_small_to_validate_names_a_fix_that_works():
    log = walks({"ann": "ab"})
    with pytest.raises(DataError, match=r"nothing to learn|too small to split"):
        train(log, "mrhl")
    assert train(log, nextpoi.MRHL(patience=0, epochs=2)).training.epochs == 2


def test_a_missing_device_is_named(city):
    with pytest.raises(OptionError, match="cuda:99 is not available"):
        train(city, "mrhl", device="cuda:99")


def test_options_reach_the_models_that_have_them():
    own = nextpoi.MRHL(layers=1)
    mrhl, _ = make_models([own, "popular"], {"epochs": "3", "dim": 8, "mrhl": {"dim": 16}})
    assert (mrhl.options.layers, mrhl.options.epochs, mrhl.options.dim) == (1, 3, 16)
    assert own.options == nextpoi.MRHL(layers=1).options


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        (["mrhl"], {"epoch": 3}, "Did you mean 'epochs'"),
        (["mrhl"], {"epochs": 0}, "epochs=0"),
        (["mrhl"], {"learning_rate": "nan"}, "finite"),
        (["mrhl"], {"mrlh": {"epochs": 3}}, "Unknown model 'mrlh'"),
        (["popular"], {"epochs": 3}, "There are none"),
        (["frequnet"], {}, "Did you mean 'frequent'"),
        ([nextpoi.MRHL], {}, "instance"),
        ([], {}, "No model"),
        (["nowhere:Habit"], {}, "No module named 'nowhere'"),
        (["json:JSONDecoder"], {}, "subclass of nextpoi.Model"),
    ],
)
def test_bad_choices_are_refused(models, options, message):
    with pytest.raises(OptionError, match=message):
        make_models(models, options)
