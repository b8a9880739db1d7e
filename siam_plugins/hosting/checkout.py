"""Importing an upstream checkout without touching `sys.path` or `sys.modules`.

Six code bases import as `pysot`, each around one mutable `cfg`. Every `Checkout` has its own copy of the
modules, so any number of them live in one process, beside whatever the user has imported.
"""

import builtins
import importlib.util
from collections.abc import Mapping, Sequence
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import ModuleType
from typing import Any

from ..errors import InputError, MissingExtraError
from ..files import PathLike
from .repairs import NUMPY, OPENCV


class Checkout:
    """The modules of one upstream repository.

    Args:
        repo: the folder that the user named.
        marker: a file, relative to the import root, that only the expected repository has.
        subfolder: where the import root lies, when `repo` is the top of a larger repository.
        also_in: more import roots, relative to the first.
        stand_ins: modules to hand out in place of those of that name.
    """

    def __init__(
        self,
        repo: PathLike | None,
        marker: str,
        subfolder: str = "",
        also_in: Sequence[str] = (),
        stand_ins: Mapping[str, Any] | None = None,
    ) -> None:
        if repo is None:
            raise InputError(f"This tracker needs `repo`: the folder of its checkout, which holds {marker}.")
        self.root = _find_root(Path(repo).expanduser().resolve(), marker, subfolder)
        self._roots = [self.root, *(self.root / folder for folder in also_in)]
        self._modules: dict[str, Any] = {}
        self._stand_ins = {"numpy": NUMPY, "cv2": OPENCV, **(stand_ins or {})}
        self._builtins = {**vars(builtins), "__import__": self._import}

    def module(self, name: str) -> Any:
        """Import `name` from the checkout, once."""
        if name in self._stand_ins:
            return self._stand_ins[name]
        parent_name, _, leaf = name.rpartition(".")
        parent = self.module(parent_name) if parent_name and name not in self._modules else None
        if name not in self._modules:
            path = _locate(leaf, parent.__path__ if parent else self._roots)
            if path is None:
                raise ModuleNotFoundError(f"No module named {name!r} in {self.root}", name=name)
            self._execute(name, path)
            if parent:
                setattr(parent, leaf, self._modules[name])
        return self._modules[name]

    def _execute(self, name: str, path: Path) -> None:
        if path.is_file() and path.suffix != ".py":  # compiled, as is the toolkit that some forks import
            spec: Any = importlib.util.spec_from_file_location(name, path)
            self._modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(self._modules[name])
            return
        source = path / "__init__.py" if path.is_dir() else path
        module = self._modules[name] = ModuleType(name)
        package = name if path.is_dir() else name.rpartition(".")[0]
        vars(module).update(__file__=str(source), __package__=package, __builtins__=self._builtins)
        if path.is_dir():
            module.__path__ = [str(path)]
        try:
            if source.exists():
                exec(compile(source.read_bytes(), source, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del self._modules[name]
            raise

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        if level:
            name = importlib.util.resolve_name("." * level + name, globals["__package__"])
        top = name.partition(".")[0]
        if name in self._stand_ins and (fromlist or name == top):
            return self._stand_ins[name]
        if top not in self._modules and _locate(top, self._roots) is None:
            return self._import_library(name, fromlist)
        module = self.module(name)
        for child in getattr(module, "__all__", ()) if "*" in (fromlist or ()) else fromlist or ():
            if not hasattr(module, child) and _locate(child, getattr(module, "__path__", ())):
                setattr(module, child, self.module(f"{name}.{child}"))
        return module if fromlist else self.module(top)

    def _import_library(self, name: str, fromlist: Any) -> Any:
        try:
            return builtins.__import__(name, fromlist=fromlist)
        except ModuleNotFoundError as error:
            raise MissingExtraError(
                f"The checkout {self.root} imports {error.name}, which is not installed. In the "
                'siam-plugins folder, `pip install ".[upstreams]"` installs what the supported ones need.'
            ) from error


def _locate(name: str, folders: Sequence[PathLike]) -> Path | None:
    for folder in map(Path, folders):
        if (folder / name / "__init__.py").is_file():
            return folder / name
        for file in (folder / f"{name}{suffix}" for suffix in (*EXTENSION_SUFFIXES, ".py")):
            if file.is_file():
                return file
        if next((folder / name).glob("**/*.py"), None):
            return folder / name
    return None


def _find_root(repo: Path, marker: str, subfolder: str) -> Path:
    if not repo.is_dir():
        raise InputError(f"The checkout folder {repo} does not exist.")
    for root in (repo, repo / subfolder):
        if (root / marker).is_file():
            return root
    beside = (repo / marker).parent
    found = ", ".join(sorted(file.name for file in beside.glob("*.py") if file.stem != "__init__"))
    other = f" {beside} holds {found}, so it is another project of the same name." if found else ""
    raise InputError(f"{repo} is not the expected checkout: it has no {marker}.{other}")
