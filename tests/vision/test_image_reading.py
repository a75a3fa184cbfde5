import zipfile

import imagecodecs
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import lecam
from lecam import InputError
from lecam.data.outcome import Outcome
from lecam.vision import read_images
from lecam.vision.labels import target_codes
from lecam.vision.problem import pose

PICTURE = np.kron(np.random.default_rng(0).integers(0, 256, (2, 3, 1)), np.ones((8, 8, 3))).astype(np.uint8)
STORED = {  # how a camera stores the picture under each EXIF orientation
    2: PICTURE[:, ::-1],
    3: PICTURE[::-1, ::-1],
    4: PICTURE[::-1],
    5: PICTURE.swapaxes(0, 1),
    6: np.rot90(PICTURE),
    7: PICTURE[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(PICTURE, -1),
}


def save(folder, name, pixels=PICTURE, **options):
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(np.ascontiguousarray(pixels))).save(path, **options)


def test_every_format_gives_the_same_picture(tmp_path):
    for name in ("a.png", "b.JPG", "c.tiff", "d.bmp"):
        save(tmp_path, name, **{"quality": 100} if "JPG" in name else {})
    save(tmp_path, "grey.png", PICTURE[..., 0])
    save(tmp_path, "palette.png", Image.fromarray(PICTURE).quantize(method=Image.Quantize.MEDIANCUT))
    save(tmp_path, "cmyk.tif", Image.fromarray(PICTURE).convert("CMYK"))
    save(tmp_path, "opaque.png", Image.fromarray(PICTURE).convert("RGBA"))
    save(tmp_path, "deep.png", PICTURE[..., 0].astype(np.uint16) * 257)
    save(tmp_path, "big-endian.tif", (PICTURE[..., 0].astype(np.uint16) * 257).astype(">u2"))
    save(tmp_path, "float.tif", PICTURE[..., 0] / np.float32(255))
    for orientation, stored in STORED.items():
        (exif := Image.Exif())[274] = orientation
        for suffix in ("png", "tif", "jpeg"):
            save(
                tmp_path,
                f"turned{orientation}.{suffix}",
                stored,
                exif=exif,
                **{"quality": 100} if suffix == "jpeg" else {},
            )
    images = read_images(tmp_path)
    assert images.findings == [] and len(images) == 32
    assert np.abs(images.pixels / 257 - PICTURE).max() <= 1


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_deep_colour_keeps_its_low_bits(tmp_path, name):
    pixels = np.random.default_rng(0).integers(0, 4096, (8, 9, 3), dtype=np.uint16)
    imagecodecs.imwrite(tmp_path / name, pixels)
    assert np.array_equal(read_images(tmp_path).pixels[0], pixels)


def test_transparency_shows_mid_grey_whatever_lies_under_it(tmp_path):
    save(tmp_path, "a.png", np.dstack([PICTURE, np.zeros((16, 24), np.uint8)]))
    assert (read_images(tmp_path).pixels == 128).all()


def test_mixed_sizes_take_the_median_and_large_images_shrink(tmp_path):
    for k, scale in enumerate((1, 2, 2, 5)):
        save(tmp_path, f"{k}.png", PICTURE.repeat(scale, 0).repeat(scale, 1))
    images = read_images(tmp_path)
    assert images.size == (32, 48) and "2 are resized to 32 × 48" in images.findings[0].message
    assert np.abs(images.pixels[:, 8, 8] - 1.0 * PICTURE[4, 4]).max() <= 1
    assert "resized from 32 × 48 to 8 × 12" in read_images(images.pixels, max_side=12).findings[0].message
    assert read_images(tmp_path, max_side=12).size == read_images(images.pixels, max_side=12).size == (8, 12)


def test_strays_are_counted_and_corrupt_images_named(tmp_path):
    save(tmp_path, "cat/a.png")
    save(tmp_path, "dog/deeper/b.png")
    for stray in ("notes.txt", "cat/._a.png", "dog/Thumbs.db"):
        (tmp_path / stray).write_text("x")
    images = read_images(tmp_path)
    assert images.labels.tolist() == ["cat", "dog"] and "skipped: 3" in images.findings[0].message
    (tmp_path / "cat/cut.png").write_bytes((tmp_path / "cat/a.png").read_bytes()[:-40])
    (tmp_path / "dog/empty.jpg").touch()
    with pytest.raises(InputError, match="'cat/cut.png', 'dog/empty.jpg'"):
        read_images(tmp_path)


def test_many_images_lie_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr("lecam.vision.pixels.MOST_IN_MEMORY", 100)
    save(tmp_path, "folder/a.png")
    np.savez_compressed(tmp_path / "a.npz", images=np.asfortranarray(PICTURE[None]), labels=[b"cat"])
    for name in ("folder", "a.npz"):
        images = read_images(tmp_path / name)
        assert isinstance(images.pixels, np.memmap) and np.array_equal(images.pixels[0], PICTURE)
    assert images.labels.tolist() == ["cat"]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"pictures": PICTURE[None]}, "needs an array named images"),
        ({"images": PICTURE[None], "labels": [1, 2]}, "labels have shape"),
        ({"images": PICTURE[None], "labels": np.array([{}])}, "cannot be read"),
        ({"images": np.array([{}])}, "never loaded"),
        ({"images": PICTURE[None] * 1.0}, "0 .black. to 1"),
        ({"images": PICTURE[None] * np.nan}, "not all finite"),
        ({"images": PICTURE[None].transpose(0, 3, 1, 2)}, "Channels come last"),
        ({"images": PICTURE}, "a single image"),
        ({"images": PICTURE[None, :2]}, "at least 4 pixels"),
        ({"images": PICTURE[None][:0]}, "must be numbers of shape"),
    ],
)
def test_bad_arrays_name_the_cause(tmp_path, arrays, cause):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        read_images(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (["a.png", "b.png"], "have no labels"),
        (["cat/a.png", "cat/b.png"], "nothing to learn"),
        (["train/cat/a.png", "train/dog/a.png", "test/cat/a.png", "test/dog/a.png"], "unclear which are the classes"),
        (["cat/a.png", "cat/b.png", "dog/a.png"], "two different images or more, unlike 'dog'"),
        ([], "holds no images"),
    ],
)
def test_sources_that_cannot_teach(tmp_path, files, cause):
    for k, name in enumerate(files):
        save(tmp_path, name, PICTURE + k)
    with pytest.raises(InputError, match=cause):
        lecam.transfer(tmp_path, PICTURE[None])


def test_copies_never_land_on_both_sides_of_the_split(scenes):
    images, labels = scenes(100, 0)
    problem, _ = pose((np.tile(images, (3, 1, 1, 1)), np.tile(labels, 3)), images[:5])
    assert sorted(np.r_[problem.train, problem.held] % 100) == list(range(100))
    assert np.bincount(problem.y[problem.held]) == pytest.approx(np.bincount(problem.y[:100]) / 4, abs=0.5)


def test_target_labels_as_people_spell_them():
    outcome = Outcome("label", ["007", "1", "cat", "unknown"])
    labels = pd.Series(["007", "1.0", " Cat", "unknown", "dog", "Unlabelled", "-1", None])
    np.testing.assert_equal(target_codes(outcome, labels, "it"), [0, 1, 2, 3, -1, np.nan, np.nan, np.nan])
    np.testing.assert_equal(target_codes(Outcome("label", [-1, 1]), pd.Series([1, -1]), "it"), [1, 0])


def test_a_large_image_shrinks_in_strips_to_the_same_pixels(monkeypatch):
    pixels = np.random.default_rng(0).integers(0, 256, (1, 50, 70, 4))
    whole = read_images(pixels, max_side=14).pixels
    monkeypatch.setattr("lecam.vision.pixels.BATCH_VALUES", 500)
    assert whole.shape == (1, 10, 14, 3) and np.array_equal(read_images(pixels, max_side=14).pixels, whole)


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ((2, 20_000, 20_000, 3), "at most 160 megapixels"),
        ((10**7, 8, 8), "at most 5,000,000"),
        ((10**6, 10**4, 10**4, 3), "Set TMPDIR"),
        ((2, 8, 8), "cut short"),
    ],
)
def test_an_npz_file_is_refused_from_its_header(tmp_path, shape, cause):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("images.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, {"shape": shape, "descr": "|u1", "fortran_order": False})
    with pytest.raises(InputError, match=cause):
        read_images(tmp_path / "a.npz")


def test_faults_show_before_any_image_is_decoded(tmp_path, monkeypatch):
    monkeypatch.setattr("lecam.vision.folders._decoded", None)
    good, poor = tmp_path / "good", tmp_path / "poor"
    for name in ("a/1.png", "b/1.png", "c/1.png"):
        save(good, name)
    with pytest.raises(InputError, match="poor does not exist"):
        lecam.transfer(good, poor)
    with pytest.raises(InputError, match="absent.safetensors cannot be read"):
        lecam.transfer(good, good, learner="absent.safetensors")
    monkeypatch.setattr("lecam.vision.labels.MOST_CLASSES", 2)
    with pytest.raises(InputError, match="3 classes, and at most 2"):
        lecam.transfer(good, good)
    save(poor, "vast.png", Image.new("1", (13_000, 13_000)))
    with pytest.raises(InputError, match="160 megapixels; shrink or crop 'vast.png'"):
        lecam.transfer(good, poor)
