"""Write images as an npz file or a folder of PNG files, whole or not at all."""

from pathlib import Path
from urllib.parse import quote

import numpy as np

from lecam.data.drafts import draft_of
from lecam.errors import InputError, needs
from lecam.results.folder import drafting
from lecam.vision.images import Images
from lecam.vision.pixels import as_pixels, as_tensor


def check_image_output(output: Path) -> None:
    """Refuse all but an npz file and a folder that is new or empty."""
    is_taken = output.exists() and (output.is_file() or any(output.iterdir()))
    if output.is_dir() if output.suffix.lower() == ".npz" else output.suffix or is_taken:
        raise InputError(f"Images are written to an .npz file or to a new folder, which {output} is not.")


def write_images(pixels: np.ndarray, originals: Images, output: Path) -> None:
    """Keep the originals' labels and, in a folder, their paths."""
    labels = originals.labels
    if output.suffix.lower() == ".npz":
        output.parent.mkdir(parents=True, exist_ok=True)
        with draft_of(output) as draft, draft.open("wb") as archive:
            arrays = {} if labels is None else {"labels": np.array(labels.fillna("").tolist())}
            np.savez(archive, allow_pickle=False, images=pixels, **arrays)
        return
    with needs("vision"):
        from imagecodecs import png_encode

    files = originals.files or [f"{k + 1:0{len(str(len(pixels)))}}" for k in range(len(pixels))]
    if labels is not None and not originals.files:
        folders = (quote(str(label)).replace(".", "%2E") or "_" for label in labels)  # a label is never a path
        files = [f"{name}/{file}" for name, file in zip(folders, files, strict=True)]
    with drafting(output) as draft:
        for image, file in zip(pixels, files, strict=True):
            path = draft / (file if file.lower().endswith(".png") else f"{file}.png")
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as opened:
                opened.write(
                    png_encode(as_pixels(as_tensor(image[None]), np.uint16)[0] if image.dtype.kind == "f" else image)
                )
