from types import SimpleNamespace

import numpy as np
import pytest
import torch

from montezuma_backward.config import PolicyConfig
from montezuma_backward.models.egocentric_crop import Landmarks, crops
from montezuma_backward.models.log_contrast import UNCHANGED, log_contrast
from montezuma_backward.models.player_locator import PlayerLocator
from montezuma_backward.models.policy import Policy


@pytest.mark.parametrize("shape", [(4, 105, 80), (3, 84, 84, 3), (1, 60, 50)])
@pytest.mark.parametrize("center", [True, False])
def test_the_packed_encoder_equals_plain_convolutions(shape, center):
    torch.manual_seed(0)
    policy = Policy(shape, 5, PolicyConfig(center_input=center, pad_edges=False))
    observations = np.random.default_rng(0).integers(256, size=(3, *shape), dtype=np.uint8)
    policy.encoder.fit([SimpleNamespace(images=observations[:, -1])])

    x = torch.tensor(observations).reshape(3, *shape[:3], -1) / 255
    if center:
        newest = x[:, -1:]
        x = 4 * torch.cat([x[:, :-1] - newest, newest - newest.mean(0)], 1)
    x = x.permute(0, 1, 4, 2, 3).flatten(1, 2)
    for convolution in policy.encoder.convolutions:
        x = convolution(x).relu()
    expected = x.permute(0, 2, 3, 1).flatten(1)

    torch.testing.assert_close(
        policy.encoder(policy.pack(observations)), expected, atol=1e-4, rtol=1e-4
    )


def test_mixed_precision_is_close_to_full_precision():
    torch.manual_seed(0)
    policy = Policy((4, 105, 80), 5, PolicyConfig())
    observations = np.random.default_rng(0).integers(256, size=(3, 4, 105, 80), dtype=np.uint8)
    full = policy.encode(policy.pack(observations))
    policy.mixed_precision = True
    mixed = policy.encode(policy.pack(observations))
    assert 0 < (mixed - full).abs().max() < 0.1
    mixed.sum().backward()
    assert policy.encoder.convolutions[0].weight.grad.dtype == mixed.dtype == torch.float32


def changes_the_output(config, pixels, shape=(4, 105, 80)):
    torch.manual_seed(0)
    policy = Policy(shape, 5, config)
    observations = np.zeros((2, *shape), np.uint8)
    observations[1][pixels] = 255
    plain, changed = policy.encode(policy.pack(observations))
    return not torch.allclose(plain, changed)


@pytest.mark.parametrize(
    ("settings", "pixels", "seen"),
    [
        ({"pad_edges": False}, np.s_[:, :, 72:], False),
        ({}, np.s_[:, :, 79], True),
        ({"steps_back": [1, 3]}, np.s_[1], False),
        ({"steps_back": [1, 3]}, np.s_[0], True),
        ({"steps_back": [1, 3]}, np.s_[3], True),
        ({"blind_spots": [[0.2, 0.4, 0, 0.5]]}, np.s_[:, 21:42, :40], False),
        ({"blind_spots": [[0.2, 0.4, 0, 0.5]]}, np.s_[:, 42, :40], True),
    ],
)
def test_what_the_policy_sees(settings, pixels, seen):
    assert changes_the_output(PolicyConfig(**settings), pixels) == seen


def test_a_room_seen_once_gets_a_background_and_only_the_sprite_is_left():
    rooms = np.random.default_rng(0).integers(200, size=(3, 105, 80), dtype=np.uint8)
    policy = Policy((2, 105, 80), 5, PolicyConfig(scenes=4))
    policy.encoder.fit([SimpleNamespace(images=rooms[[0] * 50 + [1] * 20 + [2]])])
    observations = rooms[:, None].repeat(2, axis=1)
    observations[:, :, 10:14, 30:33] += 50
    images, nearest, changed = policy.encoder._unpacked(policy.pack(observations))
    left = policy.encoder._foreground(images, nearest)
    assert len(set(nearest.tolist())) == 3
    assert changed.nonzero()[:, 1].tolist() == [13, 14] * 3
    assert (left[:, 10:14, 30:33] == 50).all()
    assert left.abs().sum() == 3 * 2 * 12 * 50


def test_the_crop_finds_the_player_and_shows_it_alike_anywhere():
    torch.manual_seed(0)
    places = np.random.default_rng(0).integers(8, 32, size=(220, 2))
    observations = np.zeros((len(places), 1, 40, 40), np.uint8)
    for image, (row, column) in zip(observations[:, 0], places, strict=True):
        image[row - 2 : row + 3, column - 1 : column + 2] = 200
    policy = Policy((1, 40, 40), 5, PolicyConfig(scenes=1, close_up=(10, 10)))
    replay = SimpleNamespace(images=observations[:200, 0], frames_per_step=1)
    replay.observations = observations.__getitem__
    replay.player_positions = lambda: (np.arange(200), places[:200])
    policy.encoder.fit([replay])

    unseen, crop = torch.tensor(observations[200:, 0, ..., None]).float(), policy.encoder.crop
    assert (crop.locator(unseen[..., 0]) - torch.tensor(places[200:])).abs().max() < 1
    views = crops(observations[200:], places[200:], (10, 10))
    assert (views == views[0]).all()
    assert views[0].sum() == 15 * 200
    assert policy.encode(policy.pack(observations[200:])).shape == (20, 256)


def test_a_life_that_vanishes_is_not_taken_for_the_player():
    torch.manual_seed(0)
    places = np.random.default_rng(0).integers(14, 36, size=(220, 2))
    background, images = np.zeros((1, 40, 40), np.uint8), torch.zeros(len(places), 40, 40)
    background[0, 2:6, 30:33] = 200
    images[range(len(places)), places[:, 0], places[:, 1]] = -30
    locator = PlayerLocator()
    locator.fit(images[:200], torch.tensor(places[:200]).float(), background)
    found = locator(images[200:] - torch.from_numpy(background))
    assert (found - torch.tensor(places[200:])).abs().max() < 2


@pytest.mark.parametrize("colours", [(), (3,)])
def test_landmarks_show_a_wall_beside_the_player_and_where_the_player_is(colours):
    screens = np.zeros((3, 1, 40, 40, *colours), np.float32)
    screens[:, :, :, 12] = 90
    centres = np.array([[8, 10], [28, 10], [28, 32]], np.float32)
    landmarks = Landmarks((9, 8), (40, 40))
    marks = landmarks(torch.tensor(crops(screens, centres, (9, 8))), torch.tensor(centres))
    walls, places = marks.split([5 * 4, 11 * 11], 1)
    assert walls[0].view(5, 4).argmax(1).tolist() == [3] * 5
    assert walls[0].equal(walls[1]) and not walls[2].any()
    assert [divmod(cell, 11) for cell in places[[0, 2]].argmax(1).tolist()] == [(2, 2), (7, 8)]
    policy = Policy(screens.shape[1:], 5, PolicyConfig(scenes=1, close_up=(9, 8), landmarks=True))
    assert policy.encode(policy.pack(screens.astype(np.uint8))).shape == (3, 256)


def test_log_contrast_keeps_the_sign_and_order_and_lifts_faint_differences():
    images = np.arange(256, dtype=np.uint8)[:, None].repeat(256, 1)
    coded = log_contrast(images, images.T.copy()).astype(int) - UNCHANGED
    assert not coded.diagonal().any()
    assert (np.diff(coded, axis=0) >= 0).all()
    assert coded[20, 0] == -coded[0, 20] == coded[220, 200] > 0.4 * coded[255, 0]


@pytest.mark.parametrize("colours", [(), (3,)])
def test_with_log_contrast_the_network_sees_only_what_differs_from_the_background(colours):
    def features(shade, change):
        torch.manual_seed(0)
        stacks = np.full((1, 2, 40, 40, *colours), shade, np.uint8)
        config = PolicyConfig(scenes=1, close_up=(9, 8), log_contrast=True)
        policy = Policy(stacks.shape[1:], 5, config)
        policy.encoder.backgrounds.images.fill_(shade)
        policy.load_state_dict(policy.state_dict())
        stacks[:, -1, 10:30, 10:30] += change
        return policy.encode(policy.pack(stacks))

    assert features(0, 20).equal(features(200, 20))
    assert not features(0, 20).equal(features(0, 0))


def test_a_crop_at_the_edge_repeats_it():
    stacks = np.arange(2 * 3 * 4).reshape(1, 2, 3, 4)
    window = crops(stacks, np.array([[0.2, 2.7]]), (3, 3))
    assert window[0].tolist() == [
        [[2, 3, 3]] * 2 + [[6, 7, 7]],
        [[14, 15, 15]] * 2 + [[18, 19, 19]],
    ]


@pytest.mark.parametrize("colours", [(), (3,)])
def test_the_crop_reads_what_the_first_layer_does_even_with_no_player(colours):
    observations = np.random.default_rng(0).integers(256, size=(5, 2, 40, 40, *colours), dtype="u1")
    policy = Policy(observations.shape[1:], 5, PolicyConfig(scenes=1, close_up=(10, 8)))
    replay = SimpleNamespace(images=observations[:, -1], frames_per_step=1)
    replay.player_positions = lambda: (np.zeros(0, int), np.zeros((0, 2)))
    encoder = policy.encoder
    encoder.fit([replay])

    frames, nearest, _ = encoder._unpacked(packed := policy.pack(observations))
    x = encoder._foreground(frames, nearest)
    centres = encoder.crop.locator(x[..., -1]).numpy()
    near = torch.tensor(crops(x[:, None].numpy(), centres, (10, 8))) @ encoder.mixing.T
    expected = encoder.crop.dense(near.flatten(1)).relu()
    assert torch.allclose(encoder(packed)[:, -129:-1], expected, atol=1e-4)


def test_film_reads_its_own_area_only_and_steers_the_policy():
    images = np.zeros((3, 40, 40), np.uint8)
    images[0, 1, 1] = images[1, 2, 2] = images[2, 2, 2] = images[2, 30, 30] = 200
    policy = Policy((2, 40, 40), 3, PolicyConfig(gauge=(0, 0.1, 0, 0.1)))
    policy.encoder.fit([SimpleNamespace(images=images)])
    packed = policy.pack(images[:, None].repeat(2, axis=1))
    assert policy.encoder.film(packed.float()).argmax(1).tolist() == [1, 0, 0]
    policy(packed, torch.zeros(3, 0))[1].sum().backward()
    assert policy.encoder.film.scales.grad.any(1).nonzero().flatten().tolist() == [0, 1]


def test_a_trained_encoder_gains_backgrounds_for_new_rooms_and_is_unchanged_in_the_old():
    rooms = np.random.default_rng(0).integers(200, size=(4, 105, 80), dtype=np.uint8)
    observations = rooms[:, None].repeat(2, axis=1)
    observations[:, :, 10:14, 30:33] += 50
    policy = Policy((2, 105, 80), 5, PolicyConfig(scenes=2))
    policy.encoder.fit([SimpleNamespace(images=rooms[[0, 0, 1]])])
    before = policy.encode(policy.pack(observations[:2]))
    policy.adapt([SimpleNamespace(images=np.concatenate([observations[:2, 0], rooms[[2, 2, 3]]]))])
    assert policy.encoder.config.scenes == 4
    np.testing.assert_array_equal(policy.encoder.backgrounds.images[2:, ..., -1], rooms[2:])
    torch.testing.assert_close(policy.encode(policy.pack(observations[:2])), before)


@pytest.mark.parametrize("all_scenes", [False, True])
def test_with_all_scenes_a_longer_demo_leaves_every_known_room_as_it_was(all_scenes):
    rooms = np.random.default_rng(0).integers(200, size=(6, 105, 80), dtype=np.uint8)
    known = rooms[:5, None].repeat(2, axis=1)
    policy = Policy((2, 105, 80), 5, PolicyConfig(scenes=2, all_scenes=all_scenes))
    policy.fit([SimpleNamespace(images=rooms[:5])])
    before = policy.encode(policy.pack(known))
    policy.adapt([SimpleNamespace(images=rooms)])
    assert torch.allclose(policy.encode(policy.pack(known)), before, atol=1e-5) == all_scenes
    scenes = policy.encoder.config.scenes
    policy.adapt([SimpleNamespace(images=rooms)])
    assert policy.encoder.config.scenes == scenes


@pytest.mark.parametrize("size", [(105, 80), (84, 84), (62, 51), (63, 49)])
def test_the_locator_equals_a_strided_convolution(size):
    torch.manual_seed(0)
    locator, images = PlayerLocator(), 50 * torch.randn(8, *size)
    maps = torch.conv2d(images[:, None], locator.filters / 64, locator.bias, 4, (4, 2)).relu()
    cells = maps.flatten(2).mT @ locator.head
    best = cells[..., 0].argmax(1)
    corners = 4 * torch.stack(torch.unravel_index(best, maps.shape[2:]), 1)

    torch.testing.assert_close(locator(images), corners + 2 + cells[range(8), best, 1:])
