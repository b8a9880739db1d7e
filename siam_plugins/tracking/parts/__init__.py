"""The built-in parts, in the order in which their hooks run."""

from .alignment import Alignment
from .appearance import Appearance
from .colour import Colour, ColourOutline
from .distractors import Distractors
from .motion import Motion
from .online_filter import OnlineFilter
from .recent_template import RecentTemplate
from .recovery import Recovery
from .refinement import Refinement
from .views import Views

PARTS = (
    Motion,
    Appearance,
    Views,
    Colour,
    OnlineFilter,
    ColourOutline,
    Alignment,
    Refinement,
    Distractors,
    Recovery,
    RecentTemplate,
)
