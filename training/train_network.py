"""Train the network of `chomp.imaging.network` on simulated images, and store its weights.

It needs PyTorch, which chomp itself does not, and a few minutes of one core:

    python training/train_network.py
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import nn
from torch.nn import functional

from chomp.imaging import network
from chomp.simulation.tissue import simulate_tissue

SIDE, BATCH, CHANNELS = 80, 12, 32
HIT_RADIUS = 2.3  # an output within this many pixels of a cell's centre should mark it
OBLONG_SHARE = 0.15  # of the images, whose pixels are far from square
WRONG_SIZE_SHARE = 0.1  # whose cells are far too small or large, and so must not be marked


class Network(nn.Module):
    """`network.predict`, with a normalisation after each layer that `arrays` folds into it."""

    def __init__(self):
        super().__init__()
        side, stride = network.FIRST_SIDE, network.STRIDE
        layers = [nn.Conv2d(2, CHANNELS, side, stride, (side - stride) // 2, bias=False)]
        layers += [nn.Conv2d(CHANNELS, CHANNELS, 3, 1, n, n, bias=False) for n in network.DILATIONS]
        self.layers = nn.ModuleList(nn.Sequential(one, nn.BatchNorm2d(CHANNELS)) for one in layers)
        self.last = nn.Conv2d(CHANNELS, 5, 1)
        self.last.weight.data *= 0.1
        self.last.bias.data = torch.tensor([-3.0, 0, 0, 0, 0])

    def forward(self, images):
        features = self.layers[0](images).relu()
        for layer in self.layers[1:]:
            features = features + layer(features).relu()
        return self.last(features)

    def arrays(self):
        folded = [nn.utils.fuse_conv_bn_eval(*layer) for layer in self.eval().layers]
        for layer in [*folded, self.last]:
            yield layer.weight.detach().permute(2, 3, 1, 0).half().numpy()
            yield layer.bias.detach().half().numpy()


def example(rng):
    """Return an input, and for each output: is a cell there, its offset, and its log size."""
    scale, aspect = rng.uniform(-0.3, 0.3), rng.normal(0, 0.05)
    if rng.random() < OBLONG_SHARE:
        aspect = rng.uniform(-0.45, 0.45)
    wrong_size = rng.random() < WRONG_SIZE_SHARE
    if wrong_size:
        scale = rng.uniform(0.75, 1.3) if rng.random() < 0.7 else rng.uniform(-1, -0.75)
    tissue = simulate_tissue(rng, SIDE, network.DIAMETER * np.exp([scale + aspect, scale - aspect]))
    places = network.block_centres((SIDE // network.STRIDE,) * 2)
    target = np.zeros((*places.shape[:2], 5))
    if len(tissue.locations) and not wrong_size:
        distance, nearest = KDTree(tissue.locations).query(places)
        target[..., 0] = np.clip(HIT_RADIUS + 0.5 - distance, 0, 1)
        target[..., 1:3] = tissue.locations[nearest] - places
        target[..., 3:5] = np.log(tissue.sizes[nearest] / network.DIAMETER)
    return network.contrasts(tissue.image).astype(np.float16), target.astype(np.float16)


def turned(rng, images, targets):
    """Mirror and transpose a batch at random."""
    for axis in (1, 2):
        if rng.random() < 0.5:
            images, targets = images.flip(axis), targets.flip(axis)
            targets[..., axis] *= -1
    if rng.random() < 0.5:
        images, targets = images.transpose(1, 2), targets.transpose(1, 2)[..., [0, 2, 1, 4, 3]]
    return images.contiguous().permute(0, 3, 1, 2), targets.float().permute(0, 3, 1, 2)


def loss_of(outputs, targets):
    is_cell = targets[:, 0]
    errors = (outputs[:, 1:] - targets[:, 1:]).abs()
    misfit = 0.15 * errors[:, :2].sum(1) + errors[:, 2:].sum(1)
    marking = functional.binary_cross_entropy_with_logits(outputs[:, 0], is_cell)
    return marking + (is_cell * misfit).mean()


def train(n_images, n_steps, seed):
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    examples = [example(rng) for _ in range(n_images)]
    images, targets = (torch.from_numpy(np.array(part)) for part in zip(*examples, strict=True))
    model = Network().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, n_steps, pct_start=0.1)
    losses = []
    for step in range(1, n_steps + 1):
        chosen = rng.integers(n_images, size=BATCH)
        inputs, wanted = turned(rng, images[chosen], targets[chosen])
        with torch.autocast("cpu", torch.bfloat16):
            outputs = model(inputs.bfloat16())
        loss = loss_of(outputs.float(), wanted)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        if step % 500 == 0:
            print(f"step {step}: loss {np.mean(losses[-500:]):.4f}", flush=True)
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=6000)
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path(network.__file__).with_suffix(".npz"))
    options = parser.parse_args()
    np.savez(options.out, *train(options.images, options.steps, options.seed).arrays())
