"""Facts about OTB that its folders do not record."""

import re

_IN_2013_AND_50 = """Basketball Bolt Car4 CarDark CarScale Couple David Deer Dudek Football Freeman4 Girl
Ironman Jumping Liquor Matrix MotorRolling Shaking Singer2 Skating1 Skiing Soccer Sylvester Tiger2
Trellis Walking Walking2 Woman"""
_ONLY_2013 = """Boy Coke Crossing David2 David3 Dog1 Doll FaceOcc1 FaceOcc2 Fish FleetFace Football1 Freeman1
Freeman3 Jogging.1 Jogging.2 Lemming Mhyang MountainBike Singer1 Subway Suv Tiger1"""
_ONLY_50 = """Biker Bird1 BlurBody BlurCar2 BlurFace BlurOwl Box Car1 ClifBar Crowds Diving DragonBaby Human3
Human4 Human6 Human9 Jump Panda RedTeam Skating2.1 Skating2.2 Surfer"""
_ONLY_2015 = """Bird2 BlurCar1 BlurCar3 BlurCar4 Board Bolt2 Car2 Car24 Coupon Dancer Dancer2 Dog Girl2 Gym
Human2 Human5 Human7 Human8 KiteSurf Man Rubik Skater Skater2 Toy Trans Twinnings Vase"""

# Sequence names as got10k has them.
EDITIONS = {
    "otb2013": f"{_IN_2013_AND_50} {_ONLY_2013}".split(),
    "otb50": f"{_IN_2013_AND_50} {_ONLY_50}".split(),
    "otb2015": f"{_IN_2013_AND_50} {_ONLY_2013} {_ONLY_50} {_ONLY_2015}".split(),
}
NAMES = frozenset(name.lower() for name in EDITIONS["otb2015"])
LABELLED_FRAMES = {
    "david": slice(299, 770),
    "diving": slice(215),
    "football1": slice(74),
    "freeman3": slice(460),
    "freeman4": slice(283),
}
_ONE_TARGET = re.compile(r"(jogging|skating2|human4)[-_.]([12])", re.IGNORECASE)


def target_of(folder: str) -> str | None:
    """Which label file counts in a folder that was copied for pysot, such as Jogging-1."""
    return match[2] if (match := _ONE_TARGET.fullmatch(folder)) else None


def key(name: str) -> str:
    """One spelling for got10k's Jogging.1 and Human4, and for pysot's Jogging-1 and Human4-2."""
    match = _ONE_TARGET.fullmatch(name)
    return (f"{match[1]}.{match[2]}" if match else name).lower().replace("human4.2", "human4")


def spellings(name: str) -> list[str]:
    """`name`, and any other name under which got10k or pysot looks for its results."""
    known = key(name).capitalize()
    if known == "Human4" or _ONE_TARGET.fullmatch(name):
        pysot = "Human4-2" if known == "Human4" else known.replace(".", "-")
        return [name, *(other for other in (known, pysot) if other.lower() != name.lower())]
    return [name]
