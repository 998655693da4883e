import json
from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from plate_locator import Box, DatasetError, Plate, Result
from plate_locator.datasets.coco import read_coco
from plate_locator.datasets.evaluation import compute_metrics, group_runs
from plate_locator.datasets.text_evaluation import TextMetrics, compute_text_metrics


def make_result(*scored):
    plates = [Plate(Box(*map(int, box)), score, ((0, 0),) * 4) for box, score in scored]
    return Result(1000, 1000, tuple(sorted(plates, key=lambda plate: -plate.score)))


def write_coco(directory, boxes_by_image, crowd=(), encoding="utf-8"):
    labels = [
        {
            "image_id": image,
            "bbox": list(box),
            "area": 1,
            "category_id": 1,
            "iscrowd": int(box in crowd),
        }
        for image, boxes in enumerate(boxes_by_image)
        for box in boxes
    ]
    content = {
        "info": {},
        "images": [
            {"id": n, "file_name": f"{n}.jpg", "group": f"g{n}"} for n in range(len(boxes_by_image))
        ],
        "annotations": [label | {"id": n} for n, label in enumerate(labels, 1)],
        "categories": [{"id": 1}],
    }
    (directory / "annotations.json").write_text(json.dumps(content), encoding)
    return read_coco(directory)


def test_average_precision_agrees_with_pycocotools(tmp_path):
    rng = np.random.default_rng(0)
    truths = [
        [(*rng.integers(0, 300, 2).tolist(), 120, 40) for _ in range(rng.integers(4))]
        for _ in range(80)
    ]
    results = [
        make_result(
            *(
                (box + rng.normal(0, 5, 4), rng.uniform(0.1, 1))
                for box in [*boxes, *boxes[:1], (500, 500, 90, 30)]
                if rng.random() < 0.8
            )
        )
        for boxes in truths
    ]
    own = compute_metrics(list(zip(write_coco(tmp_path, truths), results, strict=True)), 0.05)

    truth = COCO(tmp_path / "annotations.json")
    found = [
        {
            "image_id": image,
            "category_id": 1,
            "bbox": list(vars(plate.box).values()),
            "score": plate.score,
        }
        for image, each in enumerate(results)
        for plate in each.plates
    ]
    other = COCOeval(truth, truth.loadRes(found), "bbox")
    other.params.iouThrs, other.params.recThrs = np.array([0.5, 0.75]), np.linspace(0, 1, 20_001)
    other.evaluate()
    other.accumulate()
    assert 10 < own.ap75 < own.ap50 < 90
    assert [own.ap50, own.ap75] == pytest.approx(
        100 * other.eval["precision"][:, :, 0, 0, 2].mean(axis=1), abs=0.02
    )
    assert own.recall == pytest.approx(100 * other.eval["recall"][0, 0, 0, 2])


def test_ignored_regions_thresholds_and_false_positives(tmp_path):
    plate, missed, tiny, crowd = (
        (0, 0, 100, 30),
        (0, 200, 100, 30),
        (300, 0, 30, 10),
        (600, 0, 100, 30),
    )
    images = write_coco(tmp_path, [[plate, missed, tiny, crowd], [], []], [crowd], "utf-8-sig")
    results = [
        make_result(
            (plate, 0.9), (plate, 0.8), (tiny, 0.9), ((660, 0, 100, 30), 0.9), (missed, 0.2)
        ),
        make_result((plate, 0.7)),
        make_result((plate, 0.3)),
    ]
    runs = list(zip(images, results, strict=True))
    overall = compute_metrics(runs, 0.5)
    groups = {name: compute_metrics(each, 0.5) for name, each in group_runs(runs).items()}
    assert (overall.plates, overall.recall, overall.alarms) == (2, 50, 1)
    assert overall.precision == pytest.approx(100 / 3)
    assert overall.ap50 == pytest.approx(100 * (1 + 2 / 5) / 2)
    assert (groups["g2"].ap50, groups["g2"].precision) == (None, None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a COCO label file"),
        ('{"images": [{"id": 1}], "annotations": []}', "file_name"),
        (
            '{"images": [{"id": 1, "file_name": "a"}], '
            '"annotations": [{"image_id": 2, "bbox": [0, 0, 1, 1]}]}',
            "does not list",
        ),
    ],
)
def test_invalid_label_files_name_the_cause(tmp_path, text, cause):
    (tmp_path / "annotations.json").write_text(text)
    with pytest.raises(DatasetError, match=cause):
        read_coco(tmp_path)


def test_texts_are_scored_end_to_end(tmp_path):
    cases = [  # the label, what was read, and its box's score
        ("b-mw 12", "BMW12", 0.9),
        ("AO1", "A0I", 0.9),
        ("AB1", "AB7", 0.9),
        ("AB2", None, 0.9),
        ("AB3", "AB3", 0.2),
        (None, "AB4", 0.9),
        ("TINY", "TINY", 0.9),
    ]
    boxes = [(0, 100 * n, 100, 30) for n in range(6)] + [(500, 0, 20, 5)]
    (image,) = write_coco(tmp_path, [boxes])
    plates = [
        Plate(Box(*box), score, ((0, 0),) * 4, text)
        for box, (_, text, score) in zip(boxes, cases, strict=True)
    ]
    run = replace(image, texts=[case[0] for case in cases]), Result(1000, 1000, tuple(plates))
    assert compute_text_metrics([run], 0.5) == TextMetrics(texts=5, exact=20, folded=40)
    assert compute_text_metrics([(image, run[1])], 0.5) == TextMetrics(0, None, None)
