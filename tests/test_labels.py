import numpy as np
import pytest
from hosts import SHARED, needs

from siam_plugins import InputError
from siam_plugins.evaluation.labels import is_visible, read_boxes, read_labels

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
        "# xmin,ymin,xmax,ymax\n10,20.5,40,60.5\n11,21,42,62.25\n0,0,0,0",
        "# format: x0 y0 x1 y1\n10,20.5,40,60.5\n11,21,42,62.25\n0,0,0,0",
        "xtl,ytl,xbr,ybr,outside\n10,20.5,40,60.5,0\n11,21,42,62.25,0\n11,21,42,62.25,1",
        "frame id,X (px),Y (px),W (px),H (px)\n3,,,,\n1,10,20.5,30,40\n2,11,21,31,41.25",
        "frame\tx\ty\tw\th\n0\t10\t20,5\t30\t40\n1\t11\t21\t31\t41,25\n2\t\t\t\t\n",
        ",cx,cy,w,h,visible\n0,25,40.5,30,40,True\n1,26.5,41.625,31,41.25,True\n2,1,1,5,5,False",
        'x,y,w,h\npx,px,px,px\n10,"20,5",30,40\n11,21,31,"41,25"\n-1,-1,-1,-1',
        "x,y,w,h\n" + CLEAN.replace("NaN", "NA"),
        "sep=;\n" + CLEAN.replace(",", ";"),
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
        ("links,oben,rechts,unten\n1,2,3,4\n", "links, oben, rechts, unten"),
        ("x,y,w,h,xmin\n1,2,3,4,5\n", "cannot tell"),
        ("x,y,w,h\n1,10,20,30,40\n", "5 values for the 4 columns"),
        ("1,10,20,30,40\n", "found 5.*header"),
        ("1,1,205,151,17,50,1,1\n2,1,202,150,19,49,1,1\n", "not the corners"),
        ("205,5,151,5,17,5,50,5\n", "not the corners"),
        ('"1,205",151,17,50\n', "thousands"),
        ("1.205;151;17;50\n", "thousands"),
        ("0.5,0.5,0.1,0.2\n", "fractions"),
        ("frame,x,y,w,h\n5,1,2,3,4\n6,1,2,3,4\n", "from 0 or from 1"),
        ("frame,x,y,w,h\n1,1,2,3,4\n1,1,2,3,4\n", "several rows for frame 1"),
        ("frame,x,y,w,h\n0.04,1,2,3,4\n", "whole number"),
        ("file,x,y,w,h\n1.jpg,1,2,3,4\n10.jpg,1,2,3,4\n2.jpg,1,2,3,4\n", "not in the order of file"),
        ("x,y,w,h\n1,,3,4\n", "line 2: only a part"),
        ("frame,x,y,w,h\n0,?,?,?,?\n1,1,2,3,4\n", "line 2.*only numbers"),
        ("m0,0,2,2,1,9\n", "do not make a mask"),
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


@pytest.mark.parametrize(
    ("name", "shift", "visible", "absent"),
    [
        ("commented_header", 0, 120, 0),
        ("cvat_corners", 0, 120, 0),
        ("mot_eight_columns", 0, 120, 0),
        ("space_in_column_name", 0, 120, 0),
        ("rows_sorted_as_text", 0, 120, 0),
        ("quoted_decimal_commas", 0.5, 120, 0),
        ("every_second_frame", 0, 60, 0),
        ("zero_absent_rows", 0, 80, 40),
    ],
)
def test_awkward_files_give_the_clean_boxes(name, shift, visible, absent):
    folder = needs(SHARED / "data/awkward/labels")
    labels, clean = read_labels(folder / f"{name}.txt", 120), read_boxes(folder / "clean.txt")
    assert (len(labels), labels.visible.sum(), labels.absent.sum()) == (120, visible, absent)
    np.testing.assert_array_equal(labels.boxes[labels.visible], clean[labels.visible] + shift)


def test_masks_become_the_bounds_that_vots_toolkit_finds(tmp_path):
    region = pytest.importorskip("vot.region")
    random = np.random.default_rng(0)
    masks = [region.Mask(np.uint8(random.random((9, 14)) > 0.95), (5 * each, 7)) for each in range(20)]
    bounds = np.array([mask.bounds() for mask in masks])
    expected = np.hstack([bounds[:, :2], bounds[:, 2:] - bounds[:, :2] + 1])
    found = read(tmp_path, "".join(f"{mask}\n" for mask in masks) + "m0,0,0,0,0\nm10,20,3,2,4,2\n")
    np.testing.assert_array_equal(found, [*expected, [np.nan] * 4, [11, 21, 2, 1]])


def test_polygons_become_the_boxes_that_got10k_makes():
    vot = pytest.importorskip("got10k.datasets").VOT
    file = needs(SHARED / "data/formats/vot2014_bicycle/groundtruth.txt")
    np.testing.assert_allclose(read_boxes(file), vot._corner2rect(None, np.loadtxt(file, delimiter=",")))
