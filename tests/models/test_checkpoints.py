import numpy as np
import pytest

import nextpoi
from nextpoi.models.training import Trainer
from tests.support import quick, train


@pytest.mark.parametrize("stop", [2, 5], ids=["choosing epochs", "on the whole log"])
@pytest.mark.parametrize(
    ("name", "options"),
    [("mrhl", {}), ("mcmg", {}), ("stgcn", {}), ("sgrec", {"write_back": True})],
)
def test_stopped_training_goes_on_to_the_same_weights(name, options, stop, tmp_path, monkeypatch):
    log, model = (
        nextpoi.simulate(900, seed=3),
        quick(name, epochs=3, patience=3, learning_rate=1e-3, **options),
    )
    run_epoch, ran = Trainer._run_epoch, []

    def counted(trainer, epoch):
        if trainer.name == name and (ran.append(epoch) or len(ran) == limit):
            raise KeyboardInterrupt
        return run_epoch(trainer, epoch)

    monkeypatch.setenv("NEXTPOI_CHECKPOINT_SECONDS", "0")
    monkeypatch.setattr(Trainer, "_run_epoch", counted)
    limit = None
    whole, epochs = train(log, model), ran.copy()
    ran.clear()
    limit = min(stop, len(epochs))
    with pytest.raises(KeyboardInterrupt):
        train(log, model, keep=tmp_path)
    resumed = train(log, model, keep=tmp_path)
    assert ran == epochs[:limit] + epochs[limit - 1 :]
    np.testing.assert_equal(resumed.model.state(), whole.model.state())
    assert not list(tmp_path.iterdir())
