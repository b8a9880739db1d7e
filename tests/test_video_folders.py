"""Which files of a folder are its frames, and in what order."""

import cv2
import numpy as np
import pytest
from videos import encode, number_on, picture

from siam_plugins import InputError
from siam_plugins.evaluation import read_dataset
from siam_plugins.video import open_source


def save(folder, names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(folder / name), picture(number))


def numbers(source, *where):
    return list(map(number_on, open_source(str(source)).frames(*where)))


@pytest.mark.parametrize(
    "names",
    [
        "0.0.png 0.04.png 0.08.png 0.12.png 0.2.png 0.4.png 1.png 1.04.png 10.0.png",
        "t0.25s.png t0.5s.png t0.75s.png t1.0s.png",
        "1403636579.05.png 1403636579.1.png 1403636579.15.png",
        "9.960.png 10.000.png 10.040.png",
        "take1.1.png take1.2.png take1.9.png take1.10.png take1.11.png",
        "Frame2.JPG frame3.png frame10.jpg",
        "a.png b.png c.png",
    ],
)
def test_images_are_read_in_the_order_that_their_names_mean(names, tmp_path):
    save(tmp_path, names := names.split())
    save(tmp_path, ["preview.jpg"])
    assert numbers(tmp_path) == list(range(len(names))) and numbers(tmp_path, 2, True) == [2, 1, 0]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("0001.jpg 0002.jpg 0001.png 0002.png", "0001.jpg and 0001.png"),
        ("1.png 2.png 1_mask.png 2_mask.png", "2.png and 2_mask.png"),
        ("1.png 2.png 3.png plot.png", "3.png and plot.png"),
        ("0.04.png 0.5.png 0.10.png", "could come first"),
    ],
)
def test_an_ambiguous_folder_is_refused_by_name(names, cause, tmp_path):
    save(tmp_path, names.split())
    with pytest.raises(InputError, match=cause):
        numbers(tmp_path)


def test_a_pattern_picks_frames_from_among_masks_and_a_dataset_loses_only_that_sequence(tmp_path):
    save(tmp_path, ["mixed/1.jpg", "mixed/2.jpg", "mixed/1.png", "mixed/2.png", "plain/1.jpg", "plain/2.jpg"])
    assert numbers(tmp_path / "mixed/*.jpg") == [0, 1]
    for folder in tmp_path.iterdir():
        (folder / "groundtruth.txt").write_text("1,1,9,9\n" * 2)
    mixed, plain = read_dataset(tmp_path)
    assert plain.read()[0].count == 2
    with pytest.raises(InputError, match="ambiguous"):
        mixed.read()


def test_a_video_beside_images(tmp_path):
    video = encode(tmp_path / "clip.mp4", times=range(12))
    save(tmp_path, ["Screenshot 1.png", "Screenshot 2.png"])
    assert open_source(str(tmp_path)).files == [video]
    save(tmp_path, [f"Screenshot {number}.png" for number in range(11)])
    with pytest.raises(InputError, match="11 images lie beside the video"):
        numbers(tmp_path)
    save(tmp_path, [f"Screenshot {number}.png" for number in range(12)])  # they can be its own frames
    assert len(open_source(str(tmp_path)).files) == 12


def test_each_page_of_a_tiff_is_a_frame(tmp_path):
    cv2.imwritemulti(str(stack := tmp_path / "stack1.tif"), [picture(number) for number in range(40)])
    assert numbers(stack) == numbers(tmp_path) == list(range(40))
    assert numbers(stack, 35, True) == list(range(35, -1, -1))
    cv2.imwritemulti(str(deep := tmp_path / "stack2.tif"), [np.full((9, 9), 4000, np.uint16)] * 2)
    for source, cause in ((tmp_path, "has 40 pages"), (deep, "uint16")):
        with pytest.raises(InputError, match=cause):
            numbers(source)
