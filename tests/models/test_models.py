import copy
import gc
import weakref

import numpy as np
import pytest
import torch
from tiny import ARCHITECTURES, assert_same_gradient, ended, plain_logits, random_rows, take_gradient, tiny_model

from payoff.models.base import Vocabulary
from payoff.models.presets import PRESETS
from payoff.models.tree import Tree
from payoff.ops.output import Scores
from payoff.ragged import Ragged
from payoff.search.forced import Scorer
from payoff.search.loop import ModelDecoder
from payoff.symbols import EOS, PAD

every_model = pytest.mark.parametrize("name", ARCHITECTURES)


def branching_case(seed):
    """Over two tokens, so that many prefixes are shared; some rows are equal, and some lack EOS."""
    generator = np.random.default_rng(seed)
    targets = [row + [EOS] * int(generator.random() < 0.8) for row in random_rows(generator, 14, size=6, longest=4)]
    return random_rows(generator, 3), targets, generator.integers(3, size=14)


@pytest.mark.parametrize("seed", range(10))
def test_a_tree_has_one_node_for_each_distinct_prefix(seed):
    _, targets, source = branching_case(seed)
    tree = Tree.build(Ragged.of(targets), source, 3, "cpu")
    prefixes = [(own, *row[:end]) for own, row in zip(source, targets, strict=True) for end in range(len(row))]
    assert len(tree) == len(set(prefixes))
    for prefix, node in zip(prefixes, tree.node_of_token, strict=True):
        assert (tree.source[node], *tree.token[tree.ancestors[node, 1 : tree.depth[node] + 1]]) == prefix


@every_model
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("chunk_tokens", [7, 1000])
def test_tree_scores_and_gradients_equal_row_by_row_ones(name, dtype, chunk_tokens):
    sources, targets, source = branching_case(1)
    model = tiny_model(name).to(dtype)
    model.output.shift_weight.normal_()
    oracle, sequences = copy.deepcopy(model).double(), Ragged.of(targets)
    weights = torch.randn(2, len(sequences.values), dtype=dtype)

    logits = torch.cat([plain_logits(oracle, sources[own], row) for own, row in zip(source, targets, strict=True)])
    expected = torch.stack([logits[range(len(logits)), sequences.values], logits.logsumexp(1)])
    (expected * weights).sum().backward()

    encoded = model.encode(ended(sources))
    memory = encoded.detached()
    found = Scorer(model, chunk_tokens)(
        memory, sequences, source, weights=Scores(*weights, weights.new_zeros(len(logits), 0))
    )
    torch.autograd.backward(encoded.parts, [part.grad for part in memory.parts])
    torch.testing.assert_close(torch.stack(found[:2]).double(), expected, atol=1e-4, rtol=1e-4)
    assert_same_gradient(take_gradient(model), take_gradient(oracle))


@every_model
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@torch.no_grad()
def test_stepwise_and_teacher_forced_logits_agree(name, dtype):
    generator = np.random.default_rng(0)
    model, sources = tiny_model(name).to(dtype), random_rows(generator, 3)
    decoder = ModelDecoder(model, model.encode(ended(sources)), width=6)
    rows, parents, tokens = [(0,), (1,), (2,)], np.arange(3), np.full(3, EOS)
    for _ in range(12):
        logits = decoder.advance(torch.tensor(parents), torch.tensor(tokens))
        for (own, *prefix), found in zip(rows, logits, strict=True):
            torch.testing.assert_close(
                found, plain_logits(model, sources[own], [*prefix, EOS])[-1], atol=1e-4, rtol=1e-4
            )
        parents = np.sort(generator.integers(len(rows), size=generator.integers(3, 7)))
        tokens = generator.integers(4, 12, len(parents))
        rows = [(*rows[parent], token) for parent, token in zip(parents, tokens, strict=True)]


def test_the_conditional_gru_follows_its_equations():
    model, source, target = tiny_model("cgru").double(), [5, 9, 4, 7], [6, 6, 11, EOS]

    def gru(cell, inputs, state):
        return torch.gru_cell(
            inputs[None], state[None], cell.input.weight, cell.state.weight, cell.input.bias, cell.state.bias
        )[0]

    def scan(cell, tokens):
        states = [torch.zeros(8, dtype=torch.float64)]
        for token in tokens:
            states.append(gru(cell, model.source_embedding.weight[token], states[-1]))
        return torch.stack(states[1:])

    tokens = [*source, EOS]
    annotations = torch.cat(
        [scan(model.forward_cells[0], tokens), scan(model.backward_cells[0], tokens[::-1]).flip(0)], 1
    )
    state, previous = torch.tanh(model.initial(annotations.mean(0))), torch.zeros(6, dtype=torch.float64)
    logits, alignments = [], []
    for token in target:
        proposal = gru(model.first_cell, previous, state)
        alignments.append(
            (torch.tanh(model.query(proposal) + model.key(annotations)) @ model.attention_vector).softmax(0)
        )
        context = alignments[-1] @ annotations
        state = gru(model.second_cell, context, proposal)
        hidden = torch.tanh(model.state_readout(state) + model.token_readout(previous) + model.context_readout(context))
        logits.append(model.output.weight @ hidden + model.output.bias)
        previous = model.target_embedding.weight[token]
    expected, weights = torch.stack(logits)[:, EOS:], torch.randn(4, 10)
    (expected * weights).sum().backward()
    gradient = take_gradient(model)

    found = plain_logits(model.float(), source, target)[:, EOS:]
    (found * weights).sum().backward()
    torch.testing.assert_close(found, expected.float(), atol=1e-5, rtol=1e-5)
    assert_same_gradient(take_gradient(model), gradient)
    tree = Tree.build(Ragged.of([target]), np.zeros(1, int), 1, "cpu")
    torch.testing.assert_close(model.align(model.encode(ended([source])), tree), torch.stack(alignments).float())


def test_the_transformer_maps_weight_for_weight_onto_m2m100():
    from transformers import M2M100Config, M2M100ForConditionalGeneration

    model, source, target = tiny_model("transformer"), [5, 9, 4, 7], [6, 6, 11, EOS]
    sizes = {
        f"{side}_{key}": n
        for side in ("encoder", "decoder")
        for key, n in (("layers", 2), ("ffn_dim", 12), ("attention_heads", 2))
    }
    oracle = M2M100ForConditionalGeneration(
        M2M100Config(vocab_size=12, d_model=8, attn_implementation="eager", **sizes)
    ).eval()
    renames = {
        "source_attention.norm": "encoder_attn_layer_norm", "attention.norm": "self_attn_layer_norm",
        "source_attention.": "encoder_attn.", "attention.": "self_attn.", ".query": ".q_proj", ".out.": ".out_proj.",
        "expand": "fc1", "contract": "fc2", ".norm": ".final_layer_norm", "coder.": "coder.layers.",
        "coder_norm": "coder.layer_norm", "source_embedding": "shared",
    }  # fmt: skip
    weights = {}
    for name, value in model.named_parameters():
        for old, new in renames.items():
            name = name.replace(old, new)
        parts = zip(("k_proj", "v_proj"), value.chunk(2), strict=True) if "key_value" in name else [("", value)]
        weights |= {f"model.{name.replace('key_value', part)}": own for part, own in parts}
    assert weights.keys() == dict(oracle.named_parameters()).keys()
    oracle.load_state_dict(weights, strict=False)

    expected = oracle(
        torch.tensor([[*source, EOS]]), decoder_input_ids=torch.tensor([[EOS, *target[:-1]]]), output_attentions=True
    )
    torch.testing.assert_close(
        plain_logits(model, source, target)[:, PAD + 1 :], expected.logits[0, :, PAD + 1 :], atol=1e-5, rtol=1e-5
    )
    tree = Tree.build(Ragged.of([target]), np.zeros(1, int), 1, "cpu")
    torch.testing.assert_close(
        model.align(model.encode(ended([source])), tree), expected.cross_attentions[-1][0].mean(0)
    )


def test_recurrent_dropout_keeps_one_mask_a_sentence():
    model = tiny_model("cgru", embedding_size=40, dropout=0.5, embedding_dropout=0.2).train()
    tree = Tree.build(ended([[4, 5, 6], [4, 5, 6]]), np.arange(2), 2, "cpu")
    dropped = (model.decode(model.encode(ended([[7], [7]])), tree) == 0).view(2, 4, 40)
    assert torch.equal(dropped.all(1), dropped.any(1))
    assert not torch.equal(dropped[0], dropped[1])


@every_model
def test_a_pass_is_freed_without_the_garbage_collector(name):
    model, tree = tiny_model(name), Tree.build(ended([[4, 5]]), np.zeros(1, int), 1, "cpu")
    gc.disable()
    try:
        memory = model.encode(ended([[6]]))
        model.decode(memory, tree).sum().backward()
        rows = weakref.ref(memory.rows)
        del memory
        assert rows() is None
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("preset", "millions"), [("cgru-small", 10.53), ("transformer-small", 7.6), ("transformer-base", 48.2)]
)
def test_presets_have_the_usual_sizes(preset, millions):
    model = PRESETS[preset].model.build(Vocabulary(8000, 8000, joint=True))
    assert sum(parameter.numel() for parameter in model.parameters()) / 1e6 == pytest.approx(millions, abs=0.05)
