import cv2
import numpy as np
import pytest

from siam_plugins import InputError
from siam_plugins.evaluation import otb, read_dataset


def lay_out(root, images=(), labels=(), **texts):
    """Discovery never opens an image, so empty files will do."""
    for folder, count in dict(images).items():
        (root / folder).mkdir(parents=True, exist_ok=True)
        for number in range(1, count + 1):
            (root / folder / f"{number}.JPG").touch()
    for file, content in dict(labels).items():
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).write_text("1,2,3,4\n" * content if isinstance(content, int) else content)


def frame_numbers(root, subset=None):
    return {
        each.name: [int(file.stem) for file in each.read()[0].files] for each in read_dataset(root, subset)
    }


def test_otb_with_its_odd_sequences(tmp_path):
    labels = {
        "David/groundtruth_rect.txt": 471,
        "Human4/groundtruth_rect.1.txt": 0,
        "Human4/groundtruth_rect.2.txt": 3,
    }
    labels |= {f"Jogging/groundtruth_rect.{target}.txt": 11 for target in (1, 2)}
    lay_out(tmp_path, {"David/img": 770, "Human4/img": 3, "Jogging/img": 11}, labels)
    eleven = list(range(1, 12))
    expected = {"David": list(range(300, 771)), "Human4": [1, 2, 3], "Jogging.1": eleven, "Jogging.2": eleven}
    assert frame_numbers(tmp_path) == expected
    with pytest.raises(InputError, match="lacks 48 sequences of otb2013"):
        read_dataset(tmp_path, "otb2013")


def test_otb_editions_are_got10ks():
    versions = pytest.importorskip("got10k.datasets").OTB._OTB__version_dict
    for ours, theirs, count in (("otb2013", 2013, 51), ("otb50", "tb50", 50), ("otb2015", 2015, 100)):
        assert {name.split(".")[0] for name in otb.EDITIONS[ours]} == set(versions[theirs])
        assert len(otb.EDITIONS[ours]) == count


@pytest.mark.parametrize("with_originals", [False, True])
def test_otb_folders_copied_for_pysot_count_once_and_match_otbs_own_list(with_originals, tmp_path):
    for folder in ["Skating2-1", "Skating2-2", "Human4-2", *["Skating2", "Human4"] * with_originals]:
        first = "" if "Human" in folder else "1,1,1,1\n" * 2
        labels = {
            f"{folder}/groundtruth_rect.1.txt": first,
            f"{folder}/groundtruth_rect.2.txt": "2,2,2,2\n" * 2,
        }
        lay_out(tmp_path, {f"{folder}/img": 2}, labels)
    found = {otb.key(each.name): each.read()[1][0, 0] for each in read_dataset(tmp_path)}
    assert found == {"human4": 2, "skating2.1": 1, "skating2.2": 2} and len(read_dataset(tmp_path)) == 3
    (tmp_path / "tb_50.txt").write_text("Human4-2\tIV, SV\r\nSkating2-1\tSV ,OCC\r\n")
    chosen = {otb.key(each.name): each.attributes() for each in read_dataset(tmp_path, "tb_50.txt")}
    assert chosen == {"human4": ["IV", "SV"], "skating2.1": ["SV", "OCC"]}


@pytest.mark.parametrize(
    ("subset", "cause"),
    [("empty.txt", "names no sequence"), ("", "no name"), ("otb2015", "lacks 100"), ("cats.txt", "lacks 1")],
)
def test_a_subset_that_does_not_fit_is_refused(subset, cause, tmp_path):
    lay_out(tmp_path, {"cat-1": 2}, {"cat-1/groundtruth.txt": 2, "empty.txt": "\n", "cats.txt": "cat"})
    with pytest.raises(InputError, match=cause):
        read_dataset(tmp_path, subset)


def test_rival_files_fail_their_sequence(tmp_path):
    labels = {"flat/clip.mp4": "", "flat/clip.mkv": "", "flat/clip.txt": 2}
    labels |= {
        "two/gt.txt": 2,
        "two/labels.csv": "5,6,7,8\n" * 2,
        "same/gt.txt": 2,
        "same/groundtruth.txt": 2,
    }
    lay_out(tmp_path, {"two": 2, "same": 2}, labels)
    clip, same, two = read_dataset(tmp_path)
    assert len(same.read()[1]) == 2
    for sequence, cause in ((clip, "clip.mkv and clip.mp4"), (two, "gt.txt and labels.csv")):
        with pytest.raises(InputError, match=cause):
            sequence.read()


def described(root, subset=None):
    return [
        (each.name, each.benchmark, each.attributes(), len(each.read()[1]))
        for each in read_dataset(root, subset)
    ]


def test_trackingnet(tmp_path):
    labels = {"TEST/anno/-x_0.txt": 1, "TRAIN_0/anno/a_1.txt": 2, "TRAIN_11/anno/b_0.txt": 4}
    lay_out(tmp_path, {"TEST/frames/-x_0": 3, "TRAIN_0/frames/a_1": 2, "TRAIN_11/frames/b_0": 4}, labels)
    assert described(tmp_path, "train") == [("a_1", "trackingnet", [], 2), ("b_0", "trackingnet", [], 4)]
    (segment,) = read_dataset(tmp_path, "test")[0].segments()
    assert segment.withheld and len(segment) == 3


def test_visdrone(tmp_path):
    name, val, test = "uav0000024_00000_s", "VisDrone2019-SOT-val", "VisDrone2019-SOT-test-challenge"
    labels = {
        f"{val}/annotations/{name}.txt": 2,
        f"{val}/attributes/{name}_attr.txt": "1,0,0,0,0,0,0,0,0,0,0,1",
    }
    labels[f"{test}/initialization/{name}.txt"] = 1
    lay_out(tmp_path, {f"{val}/sequences/{name}": 2, f"{test}/sequences/{name}": 3}, labels)
    assert described(tmp_path, "val") == [(name, "visdrone", ["ARC", "VC"], 2)]
    assert read_dataset(tmp_path, "test-challenge")[0].segments()[0].withheld


@pytest.mark.parametrize(
    ("frames", "anno"), [("UAV-benchmark-S", "UAV-benchmark-SOT_v1.0/anno"), ("data_seq", "anno")]
)
def test_uavdt(frames, anno, tmp_path):
    labels = {f"{anno}/S0101_gt.txt": 2, f"{anno}/att/S0101_att.txt": "0,1,0,0,0,0,0,0,1"}
    lay_out(tmp_path, {f"{frames}/S0101": 2}, labels)
    assert described(tmp_path) == [("S0101", "uavdt", ["CM", "LO"], 2)]


def test_nfs_reads_as_got10k_reads_it(tmp_path):
    toolkit = pytest.importorskip("got10k.datasets")
    for name, rate, frames, rows in (
        ("car", 30, 3, 24),
        ("car", 240, 24, 24),
        ("dog", 30, 4, 3),
        ("dog", 240, 2, 3),
    ):
        text = "".join(f'0 {row + 5} 7 {2 * row + 20} 30 {row + 1} 0 0 1 "{name}"\n' for row in range(rows))
        lay_out(tmp_path, {f"{name}/{rate}/{name}": 0}, {f"{name}/{rate}/{name}.txt": text})
        for number in range(frames):
            (tmp_path / f"{name}/{rate}/{name}/{number + 1:05d}.jpg").touch()
    for rate, subset in ((30, None), (240, "240")):
        for name, sequence in zip(("car", "dog"), read_dataset(tmp_path, subset), strict=True):
            (files, boxes), (footage, ours) = toolkit.NfS(str(tmp_path), rate)[name], sequence.read()
            assert list(map(str, footage.files)) == files and ours.tolist() == boxes.tolist()


def test_davis_has_a_sequence_for_each_object_of_its_masks(tmp_path):
    image = pytest.importorskip("PIL.Image")
    lists = {
        "ImageSets/2017/val.txt": "dogs\n",
        "ImageSets/480p/train.txt": "/JPEGImages/480p/bear/1.jpg /x.png",
    }
    lay_out(tmp_path, {"JPEGImages/480p/dogs": 3, "JPEGImages/480p/bear": 3}, lists)
    for name in ("dogs", "bear"):
        (tmp_path / "Annotations/480p" / name).mkdir(parents=True)
    for number in (1, 2, 3):
        mask = np.zeros((20, 30), np.uint8)
        mask[2:6, number : number + 3] = 1
        cv2.imwrite(str(tmp_path / f"Annotations/480p/bear/{number}.png"), 255 * mask)
        mask[10:15, 20:22], mask[19] = 9 * (number != 2), 255
        picture = image.fromarray(mask)
        picture.putpalette(np.random.default_rng(0).integers(0, 256, 768).tolist())
        picture.save(tmp_path / f"Annotations/480p/dogs/{number}.png")
    found = {
        each.name: each.read()[1] for each in (*read_dataset(tmp_path), *read_dataset(tmp_path, "train"))
    }
    assert list(found) == ["dogs.1", "dogs.9", "bear"]
    assert found["bear"].tolist() == found["dogs.1"].tolist() == [[x, 2, 3, 4] for x in (1, 2, 3)]
    np.testing.assert_array_equal(found["dogs.9"], [[20, 10, 2, 5], [np.nan] * 4, [20, 10, 2, 5]])


def test_mot17_has_each_scene_once(tmp_path):
    scenes = [f"MOT17-02-{detector}" for detector in ("DPM", "FRCNN", "SDP")]
    rows = "1,4,5,5,5,5,1,1,1\n2,4,5,5,5,5,1,1,1\n"
    lay_out(tmp_path, {f"{each}/img1": 2 for each in scenes}, {f"{each}/gt/gt.txt": rows for each in scenes})
    assert described(tmp_path) == [("MOT17-02-DPM", "mot", [], 2)]


@pytest.mark.parametrize("max_frames", [None, 2])
def test_labels_and_frames_must_agree_in_number_however_short_the_run(max_frames, dataset, tmp_path):
    (tmp_path / "video.mp4").write_bytes((dataset / "one/video.mp4").read_bytes())
    (tmp_path / "groundtruth.txt").write_text("1,2,3,4\n" * 4 + "\n" * 2 + "1,2,3,4\n" * 4)
    with pytest.raises(InputError, match=r"8 labels, but there are 10 frames.*Blank rows"):
        read_dataset(tmp_path, max_frames=max_frames)[0].read()


def test_uav123_cuts_long_videos_and_names_attributes(tmp_path):
    table = "struct('name','bird1_2','path','x','startFrame',4,'endFrame',6,'nz',6)"
    labels = {
        "anno/UAV123/bird1_2.txt": 3,
        "anno/UAV123/car1.txt": 2,
        "anno/UAV20L/bird1.txt": 6,
        "configSeqs.m": table,
    }
    labels["anno/UAV123/att/car1.txt"] = "1,0,0,0,0,0,0,0,0,0,0,1"
    lay_out(tmp_path, {"data_seq/UAV123/bird1": 6, "data_seq/UAV123/car1": 2}, labels)
    assert frame_numbers(tmp_path) == {"bird1_2": [4, 5, 6], "car1": [1, 2]}
    assert list(frame_numbers(tmp_path, "UAV20L")) == ["bird1"]
    assert read_dataset(tmp_path)[1].attributes() == ["SV", "SOB"]


def test_got10k_lasot_and_vot(tmp_path):
    images = {"got/val/GOT-10k_Val_1": 2, "got/test/GOT-10k_Test_1": 3, "vot/ball/color": 2}
    images |= {"lasot/cat/cat-2/img": 2, "lasot/cat/cat-10/img": 2}
    labels = {f"{folder.removesuffix('/img').removesuffix('/color')}/groundtruth.txt": 2 for folder in images}
    labels |= {
        "got/test/GOT-10k_Test_1/groundtruth.txt": 1,
        "got/val/list.txt": "",
        "lasot/testing_set.txt": "cat-10\n",
    }
    labels |= {
        "lasot/cat/cat-2/out_of_view.txt": "0,1",
        "vot/ball/occlusion.tag": "0\n1",
        "vot/ball/size.tag": "0\n0",
    }
    lay_out(tmp_path, images, labels)
    assert list(frame_numbers(tmp_path / "got")) == ["GOT-10k_Val_1"]
    assert frame_numbers(tmp_path / "got", "test") == {"GOT-10k_Test_1": [1, 2, 3]}
    assert [(each.name, each.attributes()) for each in read_dataset(tmp_path / "lasot")] == [
        ("cat-2", ["out_of_view"]),
        ("cat-10", []),
    ]
    assert list(frame_numbers(tmp_path / "lasot", "testing_set.txt")) == ["cat-10"]
    assert read_dataset(tmp_path / "vot")[0].attributes() == ["occlusion"]


def test_loose_layouts_and_mistakes(tmp_path):
    labels = {"short/GroundTruth.CSV": 4, "a/same/gt.txt": 2, "b/same/gt.txt": 2}
    labels |= {"flat/x.mp4": "", "flat/x.txt": 1, "flat/y.mp4": "", "flat/y.txt": 1}
    lay_out(tmp_path, {"short": 5, "unlabelled": 2, "a/same": 2, "b/same": 2}, labels)
    found = {each.name: each for each in read_dataset(tmp_path)}
    assert list(found) == ["a_same_gt", "b_same_gt", "x", "y", "short", "unlabelled"]
    with pytest.raises(InputError, match="4 labels, but there are 5 frames"):
        found["short"].read()
    with pytest.raises(InputError, match="no label file"):
        found["unlabelled"].read()
    with pytest.raises(InputError, match="holds no sequence"):
        read_dataset(tmp_path / "unlabelled")
