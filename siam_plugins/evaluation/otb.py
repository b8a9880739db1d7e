"""Facts about OTB that its folders do not record."""

_IN_2013_AND_50 = """Basketball Bolt Car4 CarDark CarScale Couple David Deer Dudek Football Freeman4 Girl
Ironman Jumping Liquor Matrix MotorRolling Shaking Singer2 Skating1 Skiing Soccer Sylvester Tiger2
Trellis Walking Walking2 Woman"""
_ONLY_2013 = """Boy Coke Crossing David2 David3 Dog1 Doll FaceOcc1 FaceOcc2 Fish FleetFace Football1 Freeman1
Freeman3 Jogging Lemming Mhyang MountainBike Singer1 Subway Suv Tiger1"""
_ONLY_50 = """Biker Bird1 BlurBody BlurCar2 BlurFace BlurOwl Box Car1 ClifBar Crowds Diving DragonBaby Human3
Human4 Human6 Human9 Jump Panda RedTeam Skating2 Surfer"""

# Folder names in lower case. OTB-2015 is every sequence.
EDITIONS = {
    "otb2013": frozenset(f"{_IN_2013_AND_50} {_ONLY_2013}".lower().split()),
    "otb50": frozenset(f"{_IN_2013_AND_50} {_ONLY_50}".lower().split()),
}
LABELLED_FRAMES = {
    "david": slice(299, 770),
    "diving": slice(215),
    "football1": slice(74),
    "freeman3": slice(460),
    "freeman4": slice(283),
}
