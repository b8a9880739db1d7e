"""The built-in parts, in the order in which their hooks run."""

from .appearance import Appearance
from .colour import Colour
from .motion import Motion
from .online_filter import OnlineFilter
from .recent_template import RecentTemplate
from .recovery import Recovery
from .size import Size
from .views import Views

PARTS = (Motion, Appearance, Views, Colour, OnlineFilter, Size, Recovery, RecentTemplate)
