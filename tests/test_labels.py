import numpy as np
import pytest
from hosts import SHARED, needs

from siam_plugins import InputError
from siam_plugins.evaluation.labels import is_visible, read_boxes

BOXES = [[10, 20.5, 30, 40], [11, 21, 31, 41.25], [np.nan] * 4]
CLEAN = "10,20.5,30,40\n11,21,31,41.25\nNaN,NaN,NaN,NaN\n"


def read(tmp_path, text):
    (tmp_path / "labels.txt").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_boxes(tmp_path / "labels.txt")


@pytest.mark.parametrize(
    "text",
    [
        *(CLEAN.replace(",", separator) for separator in (",", "\t", " ", "   ", ";", ", ", "\t ", ",\t")),
        *(CLEAN.replace(",", separator).replace(".", ",") for separator in (";", "\t")),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("\n", ",\n").lower(),
        CLEAN.replace("20.5", '"20.5"'),
        CLEAN.replace("NaN,NaN,NaN,NaN", "0"),
        "\ufeff" + CLEAN,
        "x,y,w,h\n" + CLEAN,
        "# by frame\nframe,x,y,w,h,note\n1,10,20.5,30,40,ok\n2,11,21,31,41.25\n3,nan,nan,nan,nan,gone",
        "Labels of clip 7\n\nLeft,Top,Width,Height\n" + CLEAN,
        "y,x,h,w\n20.5,10,40,30\n21,11,41.25,31\nnan,nan,nan,nan",
        "x_min,y_min,x_max,y_max\n10,20.5,40,60.5\n11,21,42,62.25\nnan,nan,nan,nan",
    ],
)
def test_files_as_people_save_them_read_alike(text, tmp_path):
    np.testing.assert_array_equal(read(tmp_path, text), BOXES)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no boxes"),
        ("#N/A,2,3,4\n1,2,3,4\n", "line 1.*only numbers"),
        ("1,2,inf,4\n", "infinite"),
        ("1,2,3,4\n1,2,3\n", "line 2.*found 3"),
        ("1,2,3,4\n1,2,x,4\n", "line 2.*only numbers"),
        ("1,2,x,4\n1,2,3,4\n", "line 1.*only numbers"),
        ("1,5 2,5 3,5 4,5\n", "4 numbers or 8"),
        ("x,y,a,b\n1,2,3,4\n", "cannot tell"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
)
def test_ambiguous_files_name_the_cause(text, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("file", "frames", "all_visible"),
    [
        ("otb/tab_space__BlurCar1.txt", 742, True),
        ("uav123/car14_30fps.txt", 1327, False),
        ("vot2018lt/yamaha_groundtruth.txt", 3143, False),
        ("lasot_toolkit/cat-3.groundtruth.txt", 3571, True),
    ],
)
def test_real_benchmark_files(file, frames, all_visible):
    boxes = read_boxes(needs(SHARED / "data/formats" / file))
    assert boxes.shape == (frames, 4) and is_visible(boxes).all() == all_visible


def test_polygons_become_the_boxes_that_got10k_makes():
    vot = pytest.importorskip("got10k.datasets").VOT
    file = needs(SHARED / "data/formats/vot2014_bicycle/groundtruth.txt")
    np.testing.assert_allclose(read_boxes(file), vot._corner2rect(None, np.loadtxt(file, delimiter=",")))
