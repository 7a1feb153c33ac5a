import numpy as np
import pytest
from tiny import ListStore, random_rows

from payoff.data.batching import Batch, TrainingSet


def store(seed, count):
    generator = np.random.default_rng(seed)
    return ListStore(random_rows(generator, count, longest=30), random_rows(generator, count, longest=30), 12)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("size", "by_tokens"), [(20, True), (200, True), (7, False)])
def test_an_epoch_holds_every_pair_once_within_the_budget(seed, size, by_tokens):
    data = TrainingSet([store(seed, 300)], [1])
    batches = data.epoch(seed, 0, size, by_tokens, window=4)
    assert sorted(np.concatenate(batches)) == list(range(300))
    assert all(len(ids) == 1 or (data.lengths[ids].sum() if by_tokens else len(ids)) <= size for ids in batches)


def test_batches_are_grouped_by_length_and_differ_by_epoch_and_seed():
    data = TrainingSet([store(0, 2000)], [1])

    def epoch(seed, number):
        return [ids.tolist() for ids in data.epoch(seed, number, 400, True, window=20)]

    assert np.median([data.lengths[ids].std() for ids in epoch(1, 0)]) < 0.15 * data.lengths.std()
    assert epoch(1, 0) == epoch(1, 0)
    assert not {tuple(ids) for ids in epoch(1, 0)} & {tuple(ids) for ids in epoch(1, 1) + epoch(2, 0)}


def test_weights_repeat_or_sample_a_corpus():
    stores = [store(0, 10), store(1, 100)]
    data = TrainingSet(stores, [2.5, 0.3])
    seen = np.bincount(np.concatenate(data.epoch(1, 0, 8, False, window=1)), minlength=110)
    assert sorted(seen[:10]) == [2] * 5 + [3] * 5
    assert sorted(seen[10:]) == [0] * 70 + [1] * 30
    batch = Batch.of(data, np.array([3, 3, 10, 109]), (0,))
    rows = [(0, 3), (0, 3), (1, 0), (1, 99)]
    assert batch.references.tolist() == [stores[own].target[row].tolist() for own, row in rows]
    assert batch.pairs == [stores[own].pairs([row])[0] for own, row in rows]
