"""A fitted camera, as users hold it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lecam.data.findings import Finding
from lecam.errors import InputError
from lecam.kernels import Chain
from lecam.vision.pixels import as_pixels, as_tensor, conformed, gathered
from lecam.vision.reading import read_images


@dataclass(frozen=True)
class ImageSimulator:
    """Turns source images into images like the target's. `size` is that at which the source was read."""

    kernel: Chain
    size: tuple[int, int] | None = None
    shares: dict[str, float] | None = None
    findings: list[Finding] = field(default_factory=list)

    def describe(self) -> dict[str, Any]:
        """The kernel's steps in order, with lengths in pixels and values from 0 to 1, and the class shares."""
        return self.kernel.describe() | {"shares": self.shares}

    def sample(self, images: Any, seed: int = 0) -> np.ndarray:
        """Degrade each image of an array, folder or npz file once, giving an array of their type, channels last."""
        images, generator = read_images(images, size=self.size), torch.Generator().manual_seed(seed)
        parts = (as_pixels(degraded(self.kernel, x, generator), images.pixels.dtype) for x in images.batches())
        return np.asarray(gathered(parts, len(images)))

    def __call__(self, image: Any) -> Any:
        """Act as a transform, with torch's global randomness, and give the form that came in.

        It takes a tensor, (channels, height, width) or a batch of them, an array with channels last, or a Pillow image.
        """
        if not isinstance(image, Tensor):
            pixels = np.asarray(image.convert("RGB") if getattr(image, "palette", 0) else image)[None]
            pixels = conformed(pixels, pixels.shape[1:3], "it")
            pixels = as_pixels(self(as_tensor(pixels)), pixels.dtype)[0]
            if isinstance(image, np.ndarray):
                return pixels[..., 0] if image.ndim == 2 else pixels
            from PIL import Image

            return Image.fromarray(pixels.squeeze())
        if image.ndim not in (3, 4) or image.shape[-3] not in (1, 3):
            raise InputError(
                f"A tensor must be (channels, height, width), or a batch of those, not {tuple(image.shape)}."
            )
        if image.dtype == torch.uint8:
            return (255 * self(image / 255)).round().clamp(0, 255).byte()
        if image.min() < -1 or image.max() > 2:
            raise InputError("The simulator takes pixels from 0 to 1, so it has to come before any normalising.")
        generator = torch.Generator(image.device).manual_seed(int(torch.randint(2**62, ())))
        batch = degraded(self.kernel.to(image.device), image.float().reshape(-1, *image.shape[-3:]), generator)
        return (batch if image.ndim == 4 else batch[0]).to(image.dtype)


@torch.no_grad()
def degraded(kernel: Chain, x: Tensor, generator: torch.Generator) -> Tensor:
    """One draw, checked, since the kernel may be the user's own."""
    z = kernel(x, generator)
    if not isinstance(z, Tensor) or z.ndim != 4 or len(z) != len(x) or z.shape[1] not in (1, 3) or z.isnan().any():
        raise InputError("An image kernel must turn a batch, (n, channels, height, width), into another without NaN.")
    return z
