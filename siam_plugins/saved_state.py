"""The format of `state_dict()`, and the check that a state belongs to the wrapper that loads it."""

from collections.abc import Mapping
from typing import Any

from .checkpoints import weights_digest
from .errors import InputError
from .files import check_format
from .serialising import pack, unpack
from .session import Session, SessionState
from .status import State, Status
from .tracking.selection import SelectionState
from .tracking.state import TargetState

FORMAT = 1


def describe(session: Session) -> dict[str, str]:
    """What the meaning of a state depends on, by name. The engine is left out, since it only rounds."""
    recipe = session.recipe
    names = {"host": ", ".join(locator.adapter.name for locator in session.locators)}
    for index, (locator, pipeline) in enumerate(zip(session.locators, session.pipelines, strict=True)):
        own = {"weights": weights_digest(locator.adapter.network)[:16]}
        own |= {f"setting {name}": value for name, value in locator.adapter.settings().items()}
        own |= {f"option {name}": _text(value) for name, value in locator.options.items() if name != "engine"}
        own["option profile"] = pipeline.profile.digest
        names |= {f"{name} of branch {index}" if index else name: value for name, value in own.items()}
    selection = vars(recipe.selection) if recipe.selection else {}
    names |= {f"selection {name}": _text(value) for name, value in selection.items()}
    return names | {"parts": ", ".join(type(part).__name__ for part in recipe.parts)}


def with_header(session: Session, kind: str, content: Any) -> dict[str, Any]:
    return {"format": FORMAT, "kind": kind, "made with": describe(session), "content": content}


def checked_content(saved: Any, session: Session, kind: str) -> Any:
    """What `with_header` was given, if it was made by a wrapper like this session's."""
    if not isinstance(saved, Mapping) or not {"format", "kind", "made with", "content"} <= saved.keys():
        raise InputError("This is not a tracker's state. Pass what state_dict() returned.")
    check_format(saved["format"], FORMAT, "This state")
    if saved["kind"] != kind:
        raise InputError(f"This is the state of {saved['kind']}, but that of {kind} is needed.")
    theirs, ours = saved["made with"], describe(session)
    differing = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
    if differing:
        shown = differing[: 1 if differing[0] == "host" else 5]
        changes = "; ".join(
            f"{name} was {theirs.get(name)!r} and is {ours.get(name)!r} here" for name in shown
        )
        raise InputError(f"This state was saved by another kind of tracker: {changes}.")
    return saved["content"]


def save_target(session: Session) -> dict[str, Any]:
    state = session.get_state()
    branches = []
    for locator, target in zip(session.locators, state.targets, strict=True):
        own = vars(target) | {"status": target.status and vars(target.status)}
        branches.append({"host": locator.get_state(), "template": locator.get_template(), "target": own})
    selection = state.selection and vars(state.selection)
    return pack({"branches": branches, "selection": selection, "frame_size": state.frame_size}, "state")


def load_target(session: Session, content: Any) -> None:
    with session.running():
        try:
            content = unpack(content)
            branches, selection = content["branches"], content["selection"]
            targets = [_target(branch["target"]) for branch in branches]
            state = SessionState(targets, selection and SelectionState(**selection), content["frame_size"])
            hosts = [(branch["host"], branch["template"]) for branch in branches]
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"This state is damaged: {error!r}.") from error
        for locator, host in zip(session.locators, hosts, strict=True):
            locator.set_state(*host)
        session.set_state(state)


def _target(values: dict[str, Any]) -> TargetState:
    if status := values["status"]:
        status["state"] = State(status["state"])
        values["status"] = Status(**status)
    values["state"] = State(values["state"])
    return TargetState(**values)


def _text(value: Any) -> str:
    """Equal for equal values: 1 and 1.0, or one function in two processes."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{value:.12g}"
    return str(getattr(value, "__qualname__", value))
