import gzip
import json
import shutil
from functools import partialmethod
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file
from torch import nn

import lecam
from lecam import InputError, vision
from lecam.data.files import read_table
from lecam.reproductions import reproduce
from lecam.vision import networks


class Tiny(nn.Module):
    def __init__(self, classes=3):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(3, 16, 3),
            nn.BatchNorm2d(16),
            nn.ReLU(),
            nn.Dropout(0.1),
            nn.Conv2d(16, 16, 5, 2),
            nn.BatchNorm2d(16),
            nn.ReLU(),
        )
        self.last = nn.Linear(16, classes)

    def forward(self, x):
        return self.last(self.layers(x).amax((2, 3)).view(len(x), -1))


@pytest.fixture(autouse=True, scope="module")
def narrow_network():
    with pytest.MonkeyPatch.context() as patch, torch.random.fork_rng():
        patch.setattr(networks, "WIDTHS", (24, 24, 32))
        torch.manual_seed(0)
        yield


def write_folder(folder, images, labels=None):
    for k, image in enumerate(images):
        (path := folder / ("" if labels is None else labels[k]) / f"{k:04}.png").parent.mkdir(
            parents=True, exist_ok=True
        )
        Image.fromarray(image).save(path)
    return folder


@pytest.fixture(scope="module")
def job(tmp_path_factory, scenes, camera, narrow_network):
    """A saved result of the whole job, and the true labels of its target folder."""
    home, (clean, labels) = tmp_path_factory.mktemp("images"), scenes(600, 1)
    sides = write_folder(home / "good", *scenes(1600, 0)), write_folder(home / "poor", camera(clean, 1.0, 0.2))
    lecam.transfer(*sides, output=home / "out", epochs=4)
    return home, labels


def test_the_job_keeps_both_domains_and_knows_its_risk(job, scenes, camera):
    result, (clean, labels) = lecam.load(job[0] / "out"), scenes(1000, 2)
    poor = camera(clean, 1.0, 0.2, seed=5)
    error = np.mean(result.predict(poor) != labels)
    assert result.verdict == "deploy" and result.risk.lower <= error <= result.risk.upper
    assert error < 0.3 < np.mean(result.predict(poor, "source") != labels)
    assert np.mean(result.predict(clean, "source") != labels) < 0.05
    assert result.predict_proba(poor).max(1).mean() == pytest.approx(1 - error, abs=0.05)
    both = np.vstack([result.predict_proba(clean[:50], "source"), result.predict_proba(poor[:50])])
    assert result.predict_proba(np.vstack([clean[:50], poor[:50]]), "mixed") == pytest.approx(both, abs=1e-4)
    assert sorted(path.name for path in job[0].iterdir()) == ["good", "out", "poor"]
    assert result.predictions(poor[:20]).attrs["notes"] == []
    assert "use --domain source" in result.predictions(clean[:20]).attrs["notes"][0]
    assert result.report().count("<img") == 25 and "blur of" in str(result)


def test_commands(job, lecam_command, scenes):
    home, labels = job
    shutil.copytree(home / "out", "out")
    lecam_command("predict", "out", home / "poor", "-o", "p.csv")
    predictions = pd.read_csv("p.csv")
    pd.testing.assert_frame_equal(predictions, pd.read_csv("out/predictions.csv"), atol=1e-4)
    assert predictions["file"][7] == "0007.png"

    waiting = pd.read_csv("out/to_label.csv")
    waiting["label"] = pd.Series(labels[waiting["target_row"] - 1][:200])
    waiting.to_csv("labels.csv", index=False)
    risk = json.loads(lecam_command("certify", "out", "labels.csv", "--json").stdout)["risk"]
    assert risk["basis"] == "labels"
    assert risk["estimate"] == pytest.approx(
        np.mean((predictions["prediction"] != labels)[waiting["target_row"][:200] - 1])
    )
    waiting[5:].to_csv("labels.csv", index=False)
    assert "certify nothing" in lecam_command("certify", "out", "labels.csv").stdout
    assert "in the source cannot certify" in lecam_command("certify", "out", home / "good", "--random-sample").stdout

    np.savez("some.npz", images=np.full((2, 16, 16, 3), 128, np.uint8), labels=["../up", "disc"])
    for output in ("simulated", "simulated.npz"):
        lecam_command("simulate", "out", "some.npz", "-o", output)
        assert vision.read_images(output).pixels.std() == pytest.approx(0.2 * 255, rel=0.1)
    assert not Path("up").exists()
    assert "new folder" in lecam_command("simulate", "out", "some.npz", "-o", "simulated", status=2).output
    assert (
        "label is for tables"
        in lecam_command("transfer", home / "good", home / "poor", "--label", "y", status=2).output
    )
    assert (
        "cannot be used" in lecam_command("transfer", home / "good", home / "poor", "--device", "gpu", status=2).output
    )


@pytest.fixture(scope="module")
def awkward(tmp_path_factory, quick, scenes, narrow_network):
    """A saved result whose classes and files have names that a spreadsheet would run."""
    home, (images, labels) = tmp_path_factory.mktemp("awkward"), scenes(120, 0)
    names = np.array([{"disc": "=1+1", "square": "Café", "cross": "-1"}[label] for label in labels])
    for k, image in enumerate(scenes(12, 1)[0]):
        (home / "poor" / "@day").mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(home / "poor" / "@day" / f"é {k}.png")
    quick((images, names), home / "poor", output=home / "out")
    return home / "out"


def test_names_stay_text_and_are_read_back_exactly(awkward):
    assert (awkward / "predictions.csv").read_text().count("\n'@day/é ") == 12
    result, table = lecam.load(awkward), read_table(awkward / "predictions.csv", as_text=True).frame
    assert table["prediction"].tolist() == result.predict(awkward.parent / "poor").tolist()
    assert result.certify(table.rename(columns={"prediction": "label"})).record.evidence.observed == 0


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("y.csv", lambda text: text.replace(",", ";").replace("/", "\\").replace("\n", "\r\n").encode("cp1252")),
        (
            "y.txt",
            lambda text: f"My labels\n\n{text}".replace(",", "\t").replace("label\n", " Label\n").encode("utf-16"),
        ),
        ("y.csv.gz", lambda text: gzip.compress(text.replace("é", "e\u0301").replace("Caf", " CAF").encode())),
        ("y.csv", lambda text: text.replace(",\n", ",NA\n", 1).replace(",\n", ",?\n,,\n", 1).encode()),
    ],
)
def test_a_list_of_labels_as_people_save_it(awkward, tmp_path, name, saved):
    header, *lines = (awkward / "to_label.csv").read_text().splitlines()
    filled = [line + label for line, label in zip(lines, ["Café", "'=1+1", "-1"] * 3 + [""] * 3, strict=True)]
    (tmp_path / name).write_bytes(saved("\n".join([header, *filled, ""])))
    result = lecam.load(awkward).certify(tmp_path / name)
    answers = result.predict(awkward.parent / "poor")[[int(line.split(",")[0]) - 1 for line in lines[:9]]]
    assert result.record.evidence.labelled.estimate == pytest.approx(np.mean(answers != ["Café", "=1+1", "-1"] * 3))
    assert result.record.rows["labelled"] == 9 and not result.record.label_findings


def test_faults_in_a_list_of_labels_are_named(awkward):
    result = lecam.load(awkward).certify(pd.DataFrame({"target_row": [1, 2], "label": ["Café", "Caffé"]}))
    assert any("no class 'Caffé'" in finding.message for finding in result.findings)
    with pytest.raises(InputError, match="Row 1 of the frame has the file a.png, which the target lacks"):
        result.certify(pd.DataFrame({"file": ["a.png"], "label": ["Café"]}))


@pytest.mark.parametrize("name", ["model.safetensors", "result.json"])
def test_a_truncated_result_is_refused(awkward, tmp_path, name):
    (shutil.copytree(awkward, tmp_path / "out") / name).write_bytes((awkward / name).read_bytes()[:-20])
    with pytest.raises(InputError, match=f"damaged: {name}"):
        lecam.load(tmp_path / "out")


@pytest.mark.filterwarnings("error::pandas.errors.PerformanceWarning")
def test_many_classes(quick):
    images = np.random.default_rng(0).random((330, 8, 8))
    result = quick((images, np.arange(330) % 110), images[:20] / 2, epochs=0.1)
    assert result.predictions(images[:3]).shape == (3, 112)


def test_a_target_that_no_camera_explains_is_refused(quick, scenes, camera):
    target = camera(scenes(400, 1)[0])
    target[:, 4:12, 4:12] = 0
    result = quick(scenes(1000, 0), target)
    assert result.verdict == "refuse" and result.risk.estimate is None
    assert "does not explain the target" in result.report()


def test_other_class_shares_are_found(quick, scenes):
    images, labels = scenes(600, 1, shares=(0.7, 0.3, 0))
    result = quick(scenes(1200, 0), images, kernel="none", epochs=3)
    assert result.strategy == "class-shares" and result.record.simulator_fits
    assert result.simulator.shares == pytest.approx(
        {name: np.mean(labels == name) for name in result.classes}, abs=0.05
    )


def test_the_interval_allows_for_a_risen_share_being_a_new_class(quick, scenes):
    (images, labels), (target, truth) = scenes(1600, 0), scenes(900, 1)
    labels = np.where((labels == "disc") & (np.arange(1600) % 4 > 0), "", labels)  # a few discs pass for "square"
    source = images[labels != ""], np.char.replace(labels[labels != ""], "disc", "square")
    doubted, declared = (quick(source, target, kernel="none", epochs=3, assume=assume) for assume in (None, "sensor"))
    rise = doubted.simulator.shares["square"] - np.mean(source[1] == "square")
    assert rise == pytest.approx(np.mean(truth != "cross") - np.mean(source[1] == "square"), abs=0.04)
    assert doubted.risk.upper == pytest.approx(declared.risk.upper + rise * (1 - declared.risk.upper), abs=0.01)


def test_target_labels_and_order_change_no_prediction(quick, scenes, camera, tmp_path):
    clean, labels = scenes(60, 1)
    poor = camera(clean)
    plain, labelled = (
        quick(target=poor, kernel="noise"),
        quick(target=write_folder(tmp_path, poor, labels), kernel="noise"),
    )
    assert np.array_equal(plain.predict_proba(poor), labelled.predict_proba(poor))
    assert labelled.record.evidence.labelled.estimate == pytest.approx(np.mean(plain.predict(poor) != labels))
    days = quick(target=(poor, ["monday"] * 60))
    assert days.record.evidence.labelled is None and "not_labels" in [finding.code for finding in days.findings]


@pytest.mark.parametrize("options", [{}, {"learner": Tiny(), "joint": True}], ids=["small", "own"])
def test_an_interrupted_run_resumes_to_the_same_network(quick, scenes, tmp_path, monkeypatch, options):
    monkeypatch.setattr("lecam.vision.checkpoints.SECONDS", 0)

    def interrupt(stage):
        if "50%" in stage:
            raise KeyboardInterrupt

    options, stages, images = options | {"epochs": 4}, [], scenes(20, 3)[0]
    with pytest.raises(KeyboardInterrupt):
        quick(output=tmp_path / "out", progress=interrupt, **options)
    quick(output=tmp_path / "other", progress=stages.append, seed=1, **options)
    assert not any("Resuming" in stage for stage in stages)
    resumed = quick(output=tmp_path / "out", progress=stages.append, **options)
    assert "Resuming at step 6 of 12" in stages and len(list(tmp_path.iterdir())) == 2
    assert np.array_equal(resumed.predict_proba(images), quick(**options).predict_proba(images))


def test_own_modules_are_kept_unchanged_and_load_only_when_trusted(quick, scenes, tmp_path):
    model, images = Tiny(), scenes(20, 3)[0]
    before = {name: value.clone() for name, value in model.state_dict().items()}
    quick(source_model=model, learner=model, output=tmp_path / "out")
    assert all(torch.equal(value, before[name]) for name, value in model.state_dict().items())
    with pytest.raises(InputError, match="trusted"):
        lecam.load(tmp_path / "out")
    result = lecam.load(tmp_path / "out", trusted=[Tiny])
    logits = model.eval()(torch.tensor(images).permute(0, 3, 1, 2) / 255).detach()
    assert result.models.source_model.logits(result.read(images).batches(), "source") == pytest.approx(logits, abs=1e-5)
    answers = logits.argmax(1)
    assert result.predict(images, "source").tolist() == [result.classes[k] for k in answers]
    with pytest.raises(InputError, match="into 3 logits, not into shape"):
        quick(learner=Tiny(classes=5))
    model.activation = torch.relu
    with pytest.raises(InputError, match="Tiny cannot be saved"):
        quick(learner=model, output=tmp_path / "new")


def test_a_learner_that_has_seen_the_source_gets_no_estimate(job, quick, scenes):
    result = quick(
        scenes(1600, 0),
        scenes(400, 1)[0],
        kernel="none",
        learner=lecam.load(job[0] / "out").models.network.body.requires_grad_(),
        epochs=0.1,
    )
    assert (result.verdict, result.risk.estimate) == ("inconclusive", None) and "already knows" in result.reason


def test_resnets_new_and_from_weights(quick, scenes, tmp_path):
    assert sum(p.numel() for p in networks.ResNet(1000).parameters()) == 11_689_512
    assert sum(p.numel() for p in networks.ResNet(1000, (3, 4, 6, 3), bottleneck=True).parameters()) == 25_557_032
    published = networks.ResNet(1000, (1, 2, 1, 1))
    save_file(published.state_dict(), path := tmp_path / "weights.safetensors")
    assert torch.equal(networks.pretrained(path, 3).layer2[1].conv2.weight, published.layer2[1].conv2.weight)
    result, images = (
        quick(scenes(24, 0), scenes(4, 1)[0], learner=path, size=16, epochs=2, output=tmp_path / "out"),
        scenes(5, 3)[0],
    )
    assert lecam.load(tmp_path / "out").predict_proba(images) == pytest.approx(result.predict_proba(images), abs=1e-4)
    save_file({"blocks.0.weight": torch.zeros(1)}, path)
    with pytest.raises(InputError, match="not a plain ResNet"):
        quick(learner=path)


def test_joint_training_moves_the_kernel_towards_the_target(quick, scenes, camera, monkeypatch):
    monkeypatch.setattr("lecam.vision.lessons.Joint.rate", 4e-3)
    result = quick(scenes(800, 0), camera(scenes(600, 1)[0], 0, 0.2), kernel=vision.Noise(0.05), joint=True, epochs=4)
    assert result.simulator.describe()["steps"][0]["std"] > 0.12
    assert result.verdict != "deploy"


def test_an_expressive_simulator_deploys_only_with_labels(quick, scenes, monkeypatch, tmp_path):
    monkeypatch.setattr(
        "lecam.vision.expressive._Learned.fit", partialmethod(vars(vision.expressive._Learned)["fit"], steps=2)
    )
    target, labels = scenes(300, 1)
    quick(scenes(800, 0), target, kernel="residual", epochs=3, tolerance=0.9, output=tmp_path / "out")
    result = lecam.load(tmp_path / "out")
    assert (result.verdict, result.risk.estimate) == ("inconclusive", None) and "destroying the label" in result.reason
    assert result.certify((target, labels)).verdict == "deploy"


def test_compare_scores_every_method(scenes, camera):
    clean, labels = scenes(200, 1)
    table = lecam.compare(scenes(600, 0), (camera(clean, 0, 0.05), labels), kernel="noise", epochs=4).set_index(
        "strategy"
    )
    assert list(table.index) == ["source-only", "adabn", "coral", "mmd", "dann", "cyclegan", "lecam"]
    assert (table["risk"] < 0.45).all() and table["departure"]["lecam"] == 0


def test_the_reproduction_reads_the_official_files(scenes, tmp_path):
    for name, seed in (("data_batch_1.bin", 0), ("test_batch.bin", 1)):
        images, labels = scenes(300, seed, side=32)
        np.c_[np.unique(labels, return_inverse=True)[1], images.transpose(0, 3, 1, 2).reshape(300, -1)].astype(
            np.uint8
        ).tofile(tmp_path / name)
    result = reproduce("cifar10", data=tmp_path, epochs=4, methods="source-only,lecam")
    assert result.value("lecam", "noise") == pytest.approx(0.1, rel=0.05)
    assert result.value("lecam", "degraded_accuracy") > result.value("source-only", "degraded_accuracy")
    result.plot(tmp_path / "plot.png")
    with pytest.raises(InputError, match="neither train"):
        reproduce("cifar10", data=tmp_path / "missing")
