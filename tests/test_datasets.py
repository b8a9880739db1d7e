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
    assert frame_numbers(tmp_path) == frame_numbers(tmp_path, "otb2015") == expected
    with pytest.raises(InputError, match="lacks 48 sequences of otb2013"):
        read_dataset(tmp_path, "otb2013")


def test_otb_editions_are_got10ks():
    versions = pytest.importorskip("got10k.datasets").OTB._OTB__version_dict
    for ours, theirs in (("otb2013", 2013), ("otb50", "tb50")):
        assert otb.EDITIONS[ours] == {name.lower() for name in versions[theirs]}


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
