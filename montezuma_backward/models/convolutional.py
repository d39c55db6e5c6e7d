"""The encoder for stacks of images."""

import math
from collections.abc import Sequence
from typing import cast

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from montezuma_backward.config import PolicyConfig
from montezuma_backward.config.types import Area
from montezuma_backward.envs.replay import ImageReplay, Replay
from montezuma_backward.errors import UserError
from montezuma_backward.models.backgrounds import MAX_BACKGROUNDS, Backgrounds, cluster_medians
from montezuma_backward.models.egocentric_crop import EgocentricCrop, Landmarks
from montezuma_backward.models.encoder import Encoder
from montezuma_backward.models.film import AreaFiLM
from montezuma_backward.models.layers import check_size, orthogonal
from montezuma_backward.models.log_contrast import GAIN, UNCHANGED, log_contrast
from montezuma_backward.models.player_locator import PlayerLocator
from montezuma_backward.models.sparse import SparseStem

# A moving sprite changes a few pixels, so centred input is far smaller than the raw screen.
_CENTERED_GAIN = 4.0
_FIT_IMAGES = 1000
_WORD_BYTES = 8
MAX_SPARSE_SHARE = 0.6  # of a batch's patches; with more changed, the plain layers are faster


class ConvEncoder(Encoder):
    """Its outputs are the last feature maps, then those of each input feature that is in use."""

    mean_image: Tensor
    mixing: Tensor
    background_patches: Tensor

    def __init__(self, shape: tuple[int, ...], config: PolicyConfig) -> None:
        super().__init__(shape, config)
        if len(shape) < 3:
            raise UserError("policy.encoder=convolutional needs images. Leave the key out.")
        depth, height, width = shape[:3]
        self._frames_read = sorted(depth - 1 - n for n in {0, *(config.steps_back or range(depth))})
        stack, colours = len(self._frames_read), math.prod(shape[3:])
        self._merged_shape = (height, width, stack * colours)
        self._read_shape = (stack, *shape[1:])
        self._frame_bytes = math.prod(self._read_shape)
        self._blind_spots = [_pixels_of(area, shape) for area in config.blind_spots]
        self.register_buffer("mean_image", torch.zeros(self._merged_shape))
        check_size(config.scenes * self.mean_image.numel())
        self.backgrounds = Backgrounds(self._merged_shape, config.scenes) if config.scenes else None
        # Row i says what input channel i shows, as a sum of the stack's frames.
        mixing = torch.eye(stack)
        if config.center_input:
            mixing[:-1, -1] = -1
            mixing *= _CENTERED_GAIN
        if config.log_contrast:
            mixing *= GAIN
        self.register_buffer("mixing", torch.kron(mixing, torch.eye(colours)) / 255, False)
        grids, layers = self._add_convolutions(), cast("list[nn.Conv2d]", list(self.convolutions))
        self._map_size = math.prod(grids[-1]) * layers[-1].out_channels
        sparse = self.backgrounds and SparseStem.fits(self._read_shape, layers[0], self._padding[0])
        self.stem = SparseStem(self._read_shape, layers, grids) if sparse else None
        self.register_buffer("background_patches", None, False)
        self.register_load_state_dict_post_hook(ConvEncoder._refresh)
        self._refresh()
        channels = config.convolutions[-1][0]
        self.film = AreaFiLM(*_pixels_of(config.gauge, shape), channels) if config.gauge else None
        self.crop = None
        if window := config.close_up:
            landmarks = Landmarks(window, (height, width)) if config.landmarks else None
            self.crop = EgocentricCrop(window, stack * colours, landmarks)

    def _add_convolutions(self) -> list[tuple[int, int]]:
        """Returns the height and width of each one's output."""
        height, width, channels = self._merged_shape
        self.convolutions, self._padding, grids = nn.ModuleList(), [], []
        for out_channels, kernel, stride in self.config.convolutions:
            if kernel > min(height, width):
                raise UserError(
                    f"A {self.shape[1]}x{self.shape[2]} observation is too small for "
                    "policy.convolutions. Use a larger one, or smaller kernels and strides."
                )
            check_size(channels * out_channels * kernel**2, self)
            self.convolutions.append(orthogonal(nn.Conv2d(channels, out_channels, kernel, stride)))
            # One spare row or column is not worth a whole row of outputs.
            below, beside = (
                -(size - kernel) % stride
                if self.config.pad_edges and (size - kernel) % stride > size / 50
                else 0
                for size in (height, width)
            )
            self._padding.append((0, beside, 0, below))
            height, width = (
                (size - kernel) // stride + 1 for size in (height + below, width + beside)
            )
            channels = out_channels
            grids.append((height, width))
        return grids

    def output_size(self) -> int:
        features = (self.film, self.crop, self.backgrounds)
        return self._map_size + sum(feature.size for feature in features if feature)

    def pack(self, observations: np.ndarray) -> np.ndarray:
        """With backgrounds, one row of bytes for each: the frames that are read, the number of the
        nearest background, which patches differ from it, and any crop. So no epoch repeats that.
        """
        if not self.backgrounds:
            return self._merged(observations)
        count, end = len(observations), self._frame_bytes
        patches = self.stem.patches if self.stem else 0
        cropped = self.crop.packed_bytes if self.crop else 0
        words = -(-(end + 1 + patches + cropped) // _WORD_BYTES)
        rows = np.zeros((count, words * _WORD_BYTES), np.uint8)
        frames = rows[:, :end].reshape(count, *self._read_shape)
        for place, index in enumerate(self._frames_read):
            frames[:, place] = observations[:, index]
        for area in self._blind_spots:
            frames[:, :, area[0], area[1]] = 0
        rows[:, end] = nearest = self.backgrounds.nearest(
            frames[:, -1, ..., -1] if frames.ndim == 5 else frames[:, -1]
        )
        if self.stem:
            rows[:, end + 1 : end + 1 + patches] = self.stem.changed(
                frames, self.backgrounds.on_host[nearest]
            )
        if self.config.log_contrast:
            stills = self._stills[nearest]
            for place in range(frames.shape[1]):
                frames[:, place] = log_contrast(frames[:, place], stills)
        if self.crop:
            level = UNCHANGED if self.config.log_contrast else None
            rows[:, -cropped:] = self.crop.cut(frames, self._stills[nearest], self.mixing, level)
        return rows

    def _merged(self, observations: np.ndarray) -> np.ndarray:
        """As (batch, height, width, channels): convolutions take half the time that way."""
        merged = np.empty((len(observations), *self._merged_shape), observations.dtype)
        for stack, out in zip(observations, merged, strict=True):
            cv2.merge([stack[index] for index in self._frames_read], out)
        for rows, columns in self._blind_spots:
            merged[:, rows, columns] = 0
        return merged

    def _unpacked(self, packed: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The merged frames, as a view if they are grey; the backgrounds; the changed patches."""
        end, patches = self._frame_bytes, self.stem.patches if self.stem else 0
        images = packed[:, :end].unflatten(1, self._read_shape).movedim(1, 3).flatten(3)
        return images, packed[:, end].long(), packed[:, end + 1 : end + 1 + patches]

    def _foreground(self, images: Tensor, nearest: Tensor) -> Tensor:
        x = images.to(torch.float32, memory_format=torch.contiguous_format)
        return x.sub_(self._subtracted.index_select(0, nearest))

    @property
    def _subtracted(self) -> Tensor:
        """Each background, as packed frames show it."""
        assert self.backgrounds
        images = self.backgrounds.images
        return (
            images.new_tensor(UNCHANGED).expand_as(images) if self.config.log_contrast else images
        )

    def _refresh(self, *_: object) -> None:
        """Call when the backgrounds have changed."""
        if self.backgrounds:
            self.backgrounds.refresh()
            newest = self.backgrounds.images[..., -math.prod(self.shape[3:]) :]
            self._stills = newest.cpu().contiguous().numpy().reshape(-1, *self.shape[1:])
            if self.stem:
                self.background_patches = self.stem.cut(self._subtracted[..., -1])

    def _still(self, images: np.ndarray) -> Tensor:
        """Each image as a stack in which nothing moves."""
        stacks = np.broadcast_to(images[:, None], (len(images), *self.shape))
        return torch.from_numpy(self._merged(stacks))

    def fit(self, replays: Sequence[Replay]) -> None:
        images = _some_images(replays)
        self.mean_image.copy_(self._still(images.mean(0, np.float32, keepdims=True))[0])
        if self.backgrounds:
            self.backgrounds.images = self._still(cluster_medians(images, self.backgrounds.size))
            self._refresh()
        if self.config.all_scenes:
            self.adapt(replays)
        if self.film:
            self.film.fit(self._still(images))
        if self.crop:
            self._fit_locator(self.crop.locator, cast("Sequence[ImageReplay]", replays))

    def _fit_locator(self, locator: PlayerLocator, replays: Sequence[ImageReplay]) -> None:
        """In a game with no player to be seen it stays as it is, and picks out some sprite."""
        seen, positions = [], []
        for replay in replays:
            steps, found = replay.player_positions()
            if steps.size:
                chosen = _evenly(len(steps), _FIT_IMAGES // len(replays))
                seen.append(replay.observations(steps[chosen] * replay.frames_per_step))
                positions.append(found[chosen])
        if seen:
            assert self.backgrounds
            frames, nearest, _ = self._unpacked(torch.from_numpy(self.pack(np.concatenate(seen))))
            newest = self._foreground(frames, nearest)[..., -1].contiguous()
            labels = torch.from_numpy(np.concatenate(positions)).float()
            locator.fit(newest, labels, self.backgrounds.on_host)

    def adapt(self, replays: Sequence[Replay]) -> None:
        if self.backgrounds:
            self.backgrounds.extend(self._still(_some_images(replays)), MAX_BACKGROUNDS)
            self._refresh()
            self.config = self.config.replaced({"scenes": self.backgrounds.size})

    def encode_rows(self, packed: Tensor, rows: Tensor) -> Tensor:
        # The sparse layers read few of a row's bytes, so a copy would cost more than they do.
        in_place = self.stem and not self.film and type(self) is ConvEncoder
        return self(packed, rows) if in_place else super().encode_rows(packed, rows)

    def forward(self, packed: Tensor, rows: Tensor | None = None) -> Tensor:
        layers, done = cast("list[nn.Conv2d]", list(self.convolutions)), 1
        # Scaling and differencing are linear, so they cost less in the weights than in the input.
        weight = (layers[0].weight.movedim(1, -1) @ self.mixing).movedim(-1, 1)
        if not self.backgrounds:
            x = packed.float()
            features = [self.film(x)] if self.film else []
            x = self._first_layer(
                x.sub_(self.mean_image) if self.config.center_input else x, weight
            )
        else:
            images, nearest, changed = self._unpacked(packed)
            if rows is not None:
                nearest, changed = nearest[rows], changed.index_select(0, rows)
            # A GPU does the plain layers sooner than it can tell the host which patches changed.
            may_be_sparse = self.stem is not None and packed.is_cpu
            sparse = may_be_sparse and changed.sum() <= MAX_SPARSE_SHARE * changed.numel()
            if rows is not None and not sparse:
                return self.forward(packed.index_select(0, rows))
            features = [self.film(images)] if self.film else []
            if self.crop:
                near = packed[:, -self.crop.packed_bytes :]
                features.append(self.crop(near if rows is None else near.index_select(0, rows)))
            features += [self.backgrounds.one_hot(nearest)]
            if self.stem and sparse:
                # In bfloat16 each new number of patches would need a new kernel.
                with torch.autocast(packed.device.type, enabled=False):
                    patches, weight = self.background_patches, weight.float().contiguous()
                    x = self.stem(packed, rows, changed, nearest, patches, weight, layers)
                done = self.stem.depth
            else:
                x = self._first_layer(self._foreground(images, nearest), weight)
        for convolution, padding in zip(layers[done:], self._padding[done:], strict=True):
            x = convolution(_padded(x, padding)).relu_()
        if self.film:
            x = self.film.modulate(x, features[0])
        x = x.permute(0, 2, 3, 1).flatten(1)
        return torch.cat([x, *(part.to(x.dtype) for part in features)], 1) if features else x

    def _first_layer(self, x: Tensor, weight: Tensor) -> Tensor:
        first, x = (
            cast("nn.Conv2d", self.convolutions[0]),
            _padded(x.permute(0, 3, 1, 2), self._padding[0]),
        )
        return functional.conv2d(x, weight, first.bias, first.stride).relu_()


def _padded(x: Tensor, padding: tuple[int, ...]) -> Tensor:
    return functional.pad(x, padding) if any(padding) else x


def _pixels_of(area: Area, shape: tuple[int, ...]) -> tuple[slice, slice]:
    top, bottom, left, right = map(round, np.multiply(area, np.repeat(shape[1:3], 2)))
    if top >= bottom or left >= right:
        raise UserError(f"The area {list(area)} holds no pixel. Give [top, bottom, left, right].")
    return slice(top, bottom), slice(left, right)


def _evenly(length: int, count: int) -> np.ndarray:
    return np.unique(np.linspace(0, length - 1, count, dtype=int))


def _some_images(replays: Sequence[Replay]) -> np.ndarray:
    every = [replay.images for replay in cast("Sequence[ImageReplay]", replays)]
    return np.concatenate([own[_evenly(len(own), _FIT_IMAGES // len(every))] for own in every])
