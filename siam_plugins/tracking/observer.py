"""One look with one host: steer its response by what has been learnt, and measure what it then finds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ..boxes import Array
from ..hosting.adapter import Maps, Template
from .branch import Branch, Call
from .colour import ColourModel, Surroundings
from .grid import Grid
from .likeness import Likeness, describe
from .memory import Memory
from .online_filter import OnlineFilter
from .sighting import Response, Sighting
from .views import Views

_FILTER_SPREAD = {"linear": 1.35, "logit": 0.7}
# Other branches' responses to the same frame, each with the share that it gets.
Peers = Sequence[tuple[Response, float]]


class Observer:
    """Holds everything that is learnt about a target's appearance."""

    def __init__(self, branch: Branch, frame: Array | None) -> None:
        """`frame` is the first one, unless the host was initialised before it was wrapped."""
        self._branch = branch
        adapter, options = branch.adapter, branch.options
        self._memory = Memory(adapter.get_template(), options) if options.uses_recent_template else None
        self._filter = OnlineFilter(_FILTER_SPREAD[adapter.head]) if options.filter_weight else None
        self.colour = ColourModel() if options.colour_weight else None
        self._views = None
        if options.views_weight and adapter.head == "linear" and frame is not None and branch.crops_like_host:
            self._views = Views(adapter.template_inputs(frame)[0], branch.embed_template)
        self.likeness: Likeness | None = None
        self._first_range = self._first_peak = 0.0

    def look(self, frame: Array, call: Call | None, peers: Peers = ()) -> Sighting:
        """Run the host from its current pose."""
        adapter = self._branch.adapter
        start, step = adapter.get_pose(), adapter.cell_size
        response = None

        def respond(search: Any, template: Template) -> Maps:
            nonlocal response
            outputs = self._branch.search(
                search, [template, self._memory.recent] if self._memory else [template]
            )
            if response:  # a fork's second look is somewhere that we know nothing about
                return outputs["maps"]
            raw, features = outputs["first"].numpy(), outputs["features"].numpy()
            response = _response(raw, features, Grid(start[:2], step, raw.shape[1]), adapter.head)
            if (evidence := self._evidence(response, frame, start, peers)) is None:
                return outputs["maps"]
            return self._steered(outputs["maps"], response, evidence, peers)

        result = self._branch.step(frame, call, respond)
        box, score = adapter.read_result(result)
        return Sighting(result, score, box, adapter.get_pose(), response)

    def measure(self, frame: Array, sighting: Sighting) -> None:
        """Fill in the cues at the sighting's pose. The first call takes that pose to be the target."""
        pose, response = sighting.pose, sighting.response
        if response is None:
            return
        grid, first = response.grid, response.first
        sighting.description = describe(frame, response.features, grid, pose)
        rows, columns = grid.around(pose[:2])
        if self.likeness is None:
            self._first_peak = float(first[rows, columns].max())
            self.likeness, self._first_range = Likeness(sighting.description), float(np.ptp(first))
            self._learn_surroundings(response, pose)
        peak, lowest, rivals = float(first[rows, columns].max()), first.min(), first.copy()
        rivals[grid.around(pose[:2], max(2, round(pose[2:].max() / 2 / grid.step)))] = lowest
        margin = float((peak - rivals.max()) / (first.max() - lowest + 1e-12))
        sighting.cues = {"peak": peak, "margin": margin, **self.likeness.compare(sighting.description)}
        sighting.cues["first peak"] = min(
            max(1 + (peak - self._first_peak) / (abs(self._first_peak) + 1e-9), -0.5), 1.2
        )
        if response.filtered is not None:
            sighting.cues["filter"] = float(response.filtered[rows, columns].max())
        if self.colour and response.near:
            sighting.cues["colour"], sighting.spill = self.colour.fit(response.near, pose)
            if self._branch.adapter.head == "linear":
                sighting.cues["first colours"] = self.colour.first_share(response.near, pose)
        if response.views is not None:
            sighting.stretch = Views.stretch(response.views[:, rows, columns])

    def learn_template(self, frame: Array) -> None:
        """From the host's current pose."""
        if self._memory:
            self._memory.learn(self._branch.adapter.get_template(), self._branch.crop_template(frame))

    def learn_appearance(self, sighting: Sighting) -> None:
        if self.likeness and sighting.description and sighting.response:
            self.likeness.learn(sighting.description)
            self._learn_surroundings(sighting.response, sighting.pose)

    def _learn_surroundings(self, response: Response, pose: Array) -> None:
        if self._filter:
            self._filter.learn(response.features, response.grid.locate(pose[:2]), response.grid.cells)
        if self.colour and response.near:
            self.colour.learn(response.near, pose)

    def _evidence(self, response: Response, frame: Array, start: Array, peers: Peers) -> Array | None:
        """(cells, cells): what to add to the response, as a share of its range. None if nothing."""
        options, grid, terms = self._branch.options, response.grid, []
        if self._views:
            response.views = self._views.respond(response.features)
            terms.append(options.views_weight * Views.advantage(response.views))
        if self.colour:
            response.near = Surroundings(frame, start)
            if self.likeness:
                coloured = self.colour.respond(response.near, grid, start[2:])
                terms.append(options.colour_weight * (coloured - coloured.max()))
        response.filtered = filtered = (
            self._filter.respond(response.features, grid.cells) if self._filter else None
        )
        if filtered is not None:
            peak = float(filtered.max())
            terms.append(options.filter_weight / max(peak, 1e-3) * (filtered - peak))
        terms += [share * (peer.scaled(grid) - response.scaled(grid)) for peer, share in peers]
        if response.flat or not (terms or options.sharpness != 1):
            return None
        evidence = sum(terms, np.zeros(response.first.shape, np.float32)).astype(np.float32)
        return evidence if evidence.any() or options.sharpness != 1 else None

    def _steered(self, maps: Maps, response: Response, evidence: Array, peers: Peers) -> Maps:
        cls = maps["cls"].numpy().copy()
        if self._branch.adapter.head == "linear":
            cls[:, 0] = _steered_pyramid(cls[:, 0], evidence, self._branch.options.sharpness)
            if peers:
                cls[:, 0] += np.abs(cls).max() * _scale_votes(response, evidence, peers)[:, None, None]
        else:
            # The target's channels come after the background's, if there are any of those.
            cls[:, cls.shape[1] // 2 :] += (self._first_range or response.spread) * evidence
        return maps | {"cls": torch.from_numpy(cls)}


def _response(scores: Array, features: Array, grid: Grid, head: str) -> Response:
    """From the first template's (scales or anchors, h, w)."""
    if head == "linear":
        spread = float(np.ptp(scores[scores.max(axis=(1, 2)).argmax()]))
        return Response(grid, scores[len(scores) // 2], spread, features, pyramid=scores)
    return Response(grid, scores.max(axis=0), float(scores.max() - scores.min()), features)


def _scale_votes(response: Response, evidence: Array, peers: Peers) -> Array:
    """(scales,): how much more the peers like each scale, at the place that the evidence points to."""
    steered, grid = response.first + np.ptp(response.first) * evidence, response.grid
    row, column = np.unravel_index(steered.argmax(), steered.shape)
    point = grid.centre + grid.offsets[[column, row]]
    own, votes = response.scale_peaks(point), [(peer.scale_peaks(point), share) for peer, share in peers]
    return sum((share * (peaks - own) for peaks, share in votes if len(peaks) == len(own)), 0 * own)


def _steered_pyramid(scores: Array, evidence: Array, sharpness: float) -> Array:
    """(scales, h, w). Peak heights are kept, because the host picks a scale by their ratio."""
    middle = scores[len(scores) // 2]
    change = np.ptp(middle) * evidence
    scores = scores + change - change.flat[np.argmax(middle + change)]
    # The host divides by the map's sum before adding its window, so a sharper map can move further.
    low, high = scores.min(axis=(1, 2), keepdims=True), scores.max(axis=(1, 2), keepdims=True)
    return low + (high - low) * ((scores - low) / (high - low + 1e-12)) ** sharpness
