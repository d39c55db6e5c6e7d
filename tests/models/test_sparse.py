"""The sparse layers against the plain ones."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from montezuma_backward.config import PolicyConfig
from montezuma_backward.models import convolutional
from montezuma_backward.models.policy import Policy

GPU = pytest.param(
    "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
)
NATURE = [[32, 8, 4], [64, 4, 2], [64, 3, 1]]


def fitted(shape, specks, **settings):
    """A policy, and observations of three rooms in which that many pixels have changed."""
    torch.manual_seed(0)
    random, policy = np.random.default_rng(0), Policy(shape, 5, PolicyConfig(scenes=3, **settings))
    rooms = random.integers(256, size=(3, *shape[1:]), dtype=np.uint8)
    policy.encoder.fit([SimpleNamespace(images=rooms[[0, 0, 0, 1, 2]])])
    for layer in policy.encoder.convolutions:
        torch.nn.init.normal_(layer.bias)  # at 0 they would hide a wrong constant term
    observations = rooms[[2, 0, 1, 1, 0], None].repeat(shape[0], axis=1)
    flat = observations[1:].reshape(-1)  # the first is all background
    flat[random.integers(len(flat), size=specks)] += 99
    flat[-1] += bool(specks)
    return policy, observations


def outputs_and_gradients(policy, observations):
    policy.zero_grad()
    features = policy.encoder(policy.pack(observations))
    (features * torch.linspace(-1, 1, features.shape[1], device=policy.device)).sum().backward()
    return features.detach(), [weight.grad.clone() for weight in policy.encoder.parameters()]


@pytest.mark.parametrize("device", ["cpu", GPU])
@pytest.mark.parametrize("specks", [0, 60])
@pytest.mark.parametrize(
    ("shape", "settings", "depth"),
    [
        ((2, 105, 80), {}, 2),
        ((4, 105, 80), {"pad_edges": False, "steps_back": [1, 3], "center_input": False}, 2),
        ((2, 105, 80), {"blind_spots": [[0, 0.3, 0, 1]], "gauge": (0.5, 0.6, 0, 0.2)}, 2),
        ((3, 105, 80), {"log_contrast": True}, 2),
        ((4, 84, 84), {"convolutions": NATURE}, 1),
        ((1, 40, 38), {"convolutions": [[4, 2, 2]]}, 1),
        ((3, 64, 60), {"convolutions": [[16, 4, 4], [8, 2, 3], [8, 3, 2]]}, 2),
    ],
)
def test_outputs_and_gradients_equal_the_plain_layers(
    monkeypatch, device, specks, shape, settings, depth
):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    policy, observations = fitted(shape, specks, **settings)
    calls = []
    policy.encoder.stem.register_forward_hook(lambda stem, *_: calls.append(stem.depth))
    sparse = outputs_and_gradients(policy, observations)
    if device == "cpu":  # a GPU always takes the plain layers
        monkeypatch.setattr(convolutional, "MAX_SPARSE_SHARE", -1)
    plain = outputs_and_gradients(policy.to(device), observations)
    assert calls == [depth]
    torch.testing.assert_close(sparse, plain, atol=2e-3, rtol=1e-4, check_device=False)


@pytest.mark.parametrize(
    ("shape", "specks"), [((2, 105, 80), 20_000), ((2, 105, 80, 3), 60), ((2, 84, 84), 60)]
)
def test_a_busy_screen_colour_or_an_odd_size_takes_the_plain_layers(shape, specks):
    policy, observations = fitted(shape, specks, center_input=False, pad_edges=False)
    if policy.encoder.stem:
        policy.encoder.stem.register_forward_hook(lambda *_: pytest.fail("it was sparse"))
    x = torch.tensor(observations).float().reshape(5, *shape[:3], -1)
    rooms = policy.encoder.backgrounds.images[..., -x.shape[-1] :].float()
    nearest = torch.cdist(x[:, -1].flatten(1), rooms.flatten(1)).argmin(1)
    x = ((x - rooms[nearest, None]) / 255).permute(0, 1, 4, 2, 3).flatten(1, 2)
    for layer in policy.encoder.convolutions:
        x = layer(x).relu()
    features = policy.encoder(policy.pack(observations))
    torch.testing.assert_close(
        features[:, :-3], x.permute(0, 2, 3, 1).flatten(1), atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("device", ["cpu", GPU])
@pytest.mark.parametrize("specks", [60, 20_000])
def test_a_minibatch_read_in_place_equals_its_copy(device, specks):
    policy, observations = fitted((2, 105, 80), specks)
    packed = policy.to(device).pack(np.concatenate([observations, observations[::-1]]))
    packed, columns = packed.unflatten(0, (2, 5)), torch.tensor([4, 0, 2], device=device)
    state = policy.initial_hidden(2, 3), torch.zeros(2, 3, dtype=torch.bool, device=device)
    copied = policy.unroll(packed[:, columns], *state)
    torch.testing.assert_close(policy.unroll(packed, *state, columns), copied)


def test_loaded_backgrounds_are_the_ones_subtracted_in_mixed_precision_too():
    policy, observations = fitted((2, 105, 80), 60)
    loaded = Policy((2, 105, 80), 5, PolicyConfig(scenes=3))
    loaded.load_state_dict(policy.state_dict())
    expected = policy.encode(policy.pack(observations))
    assert torch.equal(loaded.encode(loaded.pack(observations)), expected)
    loaded.mixed_precision = True
    mixed = loaded.encode(loaded.pack(observations))
    mixed.sum().backward()
    assert 0 < (mixed - expected).abs().max() < 0.1
