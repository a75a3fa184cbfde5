"""The main job: pick the field, and run it."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from lecam.data.kinds import NO_LABEL, are_images
from lecam.data.problem import Roles
from lecam.errors import InputError


def transfer(
    source: Any,
    target: Any,
    label: str | None = None,
    *,
    output: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    task: str | None = None,
    id: Sequence[str] = (),
    ignore: Sequence[str] = (),
    feature: Sequence[str] = (),
    group: str | None = None,
    pairs: tuple[Any, Any] | None = None,
    train_labels: Any = None,
    random_sample: bool = False,
    scheduler: Any = None,
    progress: Callable[[str], None] = lambda stage: None,
    **options: Any,
) -> Any:
    """Train a model for the unlabelled `target` from the labelled `source`, and say whether to deploy it.

    Tables are files, folders of Parquet files, or pandas, polars or Dask frames, of any length. A `scheduler`, a Dask
    address or client, samples and answers their rows on a cluster. If the target has a `label` column, it serves the
    certificate alone; partial labels certify only as a declared `random_sample`.

    Columns: `id` and `group` columns are carried into the predictions, `ignore` ones dropped, and `feature`
    ones used although they look like identifiers. Rows that share a `group` are never split up.

    More data: `pairs` are two tables of the same specimens on the two instruments, and `train_labels` is a
    table of labelled target rows to train on.

    Options: `kernel` ("auto", parts such as "gain+noise", a JSON file or a kernel), `fit_kernel`, `learner`
    ("auto", "network", "boosting", "linear" or a scikit-learn estimator), `assume` ("sensor", "population" or
    "class-shares"), `loss`, `max_risk`, `alpha`, `tolerance`, `gamma` and `seed`.

    Images are folders, npz files or arrays (n, height, width, channels); the source has a subfolder for each class,
    or is (images, labels). Their `learner` is "small", "resnet18", a pretrained ResNet by name or file, or a torch
    module. They also take `source_model` (a torch module to keep for the source), `epochs`, `device`, `size` (of the
    network's input), `max_side` (to read images at), `mirror`, `joint` and `checkpoints` (a folder).

    With `output`, the result is saved there; `overwrite` allows replacing an earlier one.
    """
    columns = {"label": label, "id": id, "ignore": ignore, "feature": feature, "group": group}
    more = {"scheduler": scheduler, "pairs": pairs, "train_labels": train_labels}
    if are_images(source, target, **columns, **more, task=task == "regression"):
        from lecam.api.images import transfer_images

        return transfer_images(source, target, output, overwrite, random_sample, progress, options)
    if label is None:
        raise InputError(NO_LABEL)
    if not isinstance(label, str | int):
        raise InputError(f"label must be the name of the source's label column, not a {type(label).__name__}.")
    from lecam.api.tables import transfer_tables

    roles = Roles(label, task, id, ignore, feature, group)
    return transfer_tables(source, target, roles, more, output, overwrite, random_sample, progress, options)
