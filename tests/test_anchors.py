import json

import cv2
import numpy as np
import pytest
from hosts import SHARED, needs

from siam_plugins import InputError
from siam_plugins.boxes import iou
from siam_plugins.evaluation import HostSpec, Setup, evaluate, read_dataset


def numbered_frames(folder, count):
    """Each frame's grey level is its index."""
    folder.mkdir(parents=True)
    for index in range(count):
        cv2.imwrite(str(folder / f"{index + 1:06d}.png"), np.full((8, 8, 3), index, np.uint8))


def test_anchors_move_on_to_a_visible_frame_and_run_towards_the_further_end(tmp_path):
    numbered_frames(tmp_path / "a", 20)
    rows = [
        "nan,nan,nan,nan" if index in (5, 6, 15, 16, 17, 18, 19) else f"{index},2,3,4" for index in range(20)
    ]
    (tmp_path / "a/groundtruth.txt").write_text("\n".join(rows))
    (sequence,) = read_dataset(tmp_path)
    assert [each.numbers for each in sequence.segments()] == [range(20)]
    assert [each.numbers for each in sequence.segments(5)] == [range(20), range(7, 20), range(10, -1, -1)]
    for segment in read_dataset(tmp_path, max_frames=4)[0].segments(5):
        assert len(segment) == 4
        assert (
            [frame[0, 0, 0] for frame in segment.frames()]
            == segment.boxes[:, 0].tolist()
            == [*segment.numbers]
        )
    with pytest.raises(InputError, match="anchors"):
        sequence.segments(0)


def test_a_sequences_score_pools_its_runs_by_length(dataset, tiny_weights, cli, tmp_path):
    setup = Setup((HostSpec(weights=str(tiny_weights)),), {"engine": "eager"})
    plain = evaluate(dataset, setup, tmp_path, starts=2)
    found = evaluate(dataset, setup, tmp_path, starts=2, anchors=4)
    assert found.reused == len(plain.runs) and [len(each) for each in found.segments["one"]] == [10, 6, 9]
    overlaps = [
        iou(found.runs[place].boxes, found.segment(*place[1:]).boxes)
        for place in found.places("stock", ["one"])
    ]
    expected = (np.concatenate(overlaps)[:, None] > np.linspace(0, 1, 21)).mean()
    assert found.scores("stock", ["one"])["auc"] == pytest.approx(expected)
    assert found.scores("stock")["auc"] == pytest.approx(
        np.mean([found.scores("stock", [n])["auc"] for n in found.truth])
    )
    assert len(found.gains("wrapped")) == 3

    flags = ["--weights", tiny_weights, "--engine", "eager", "--anchors", 4, "-o", tmp_path]
    assert "anchor every 4 frames" in cli("evaluate", dataset, *flags).output
    assert json.loads((tmp_path / "summary.json").read_text())["anchors"] == 4


def test_each_identity_of_a_mot_scene_runs_from_its_first_clear_frame_to_its_last(tmp_path):
    numbered_frames(tmp_path / "MOT17-02/img1", 9)
    # Frame, id, whether it counts, and visibility.
    rows = [
        (2, 7, 0, 1),
        (3, 7, 1, 0.2),
        (4, 7, 1, 1),
        (5, 7, 0, 1),
        (7, 7, 1, 0.3),
        (8, 7, 1, 0.9),
        (9, 7, 1, 0),
    ]
    rows += [(frame, 10, 1, 1) for frame in range(2, 10)] + [(frame, 3, 0, 1) for frame in (2, 3)]
    (tmp_path / "MOT17-02/gt").mkdir()
    text = "".join(f"{frame},{who},{frame},2,3,4,{counts},1,{seen}\n" for frame, who, counts, seen in rows)
    (tmp_path / "MOT17-02/gt/gt.txt").write_text(text)
    seven, ten = read_dataset(tmp_path)
    assert (seven.name, ten.name) == ("MOT17-02.7", "MOT17-02.10") and seven.video == ten.video
    (segment,) = seven.segments()
    assert [frame[0, 0, 0] for frame in segment.frames()] == [3, 4, 5, 6, 7]
    np.testing.assert_array_equal(segment.boxes[:, 0], [4, np.nan, np.nan, 7, 8])
    assert segment.labels.absent.tolist() == [False, False, True, False, False]
    assert [each.numbers for each in seven.segments(3)] == [range(3, 8), range(7, 2, -1)]


def test_a_file_with_frame_numbers_is_scored_on_the_frames_that_it_names(tmp_path):
    numbered_frames(tmp_path / "a", 8)
    (tmp_path / "a/gt.csv").write_text("frame,x,y,w,h\n0,,,,\n6,6,2,3,4\n2,2,2,3,4\n4,4,2,3,4\n")
    (segment,) = read_dataset(tmp_path, max_frames=4)[0].segments()
    assert segment.numbers == range(2, 6) and not segment.labels.absent.any()
    np.testing.assert_array_equal(segment.boxes[:, 0], [2, np.nan, 4, np.nan])


def test_real_mot15_scenes():
    found = {each.name: each for each in read_dataset(needs(SHARED / "data/crowds"))}
    assert len(found) == 29 and len({each.video for each in found.values()}) == 3
    assert found["KITTI-17.6"].segments()[0].numbers == range(10, 112)
    assert found["PETS09-S2L1.11"].segments()[0].labels.visible.sum() == 280
