"""Checks that imports in src/ point one way: from a layer to those before it, and never in a circle.

The layers are the modules of src/lib.rs, in order. Within any folder, the modules side by side may not reach
each other in a circle. A name counts as coming from the module that defines it, whoever re-exports it.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

Name = tuple[str, ...]

NOT_CODE = re.compile(
    r"""//[^\n]*|/\*.*?\*/|\bb?r(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""",
    re.DOTALL,
)
TOKEN = re.compile(r"\w+|::|\S")


def use_tree(tokens: list[str], at: int, path: Name) -> tuple[list[Name], int]:
    """Each path that the tokens from `at` spell, such as the two of `a::{b, c}`, and where they end."""
    if tokens[at] == "{":
        paths: list[Name] = []
        while tokens[at] != "}" and tokens[at + 1] != "}":
            more, at = use_tree(tokens, at + 1, path)
            paths += more
        return paths, at + (1 if tokens[at] == "}" else 2)
    path += (tokens[at],)
    if tokens[at + 1] == "::":
        return use_tree(tokens, at + 2, path)
    return [path], at + (3 if tokens[at + 1] == "as" else 1)


def mentions(module: Name, source: str, modules: set[Name]) -> Iterator[Name]:
    """The paths into this crate that a file spells, from the crate's root."""
    tokens = [*TOKEN.findall(NOT_CODE.sub(" ", source)), ";", ";"]
    # For each open brace, the module that its contents are in.
    scopes, at = [module], 0
    while at < len(tokens) - 2:
        token, scope = tokens[at], scopes[-1]
        is_ours = token in ("crate", "super", "self") or (*scope, token) in modules
        if is_ours and tokens[at + 1] == "::" and tokens[at - 1] != "::":
            paths, at = use_tree(tokens, at, ())
            for path in paths:
                name = scope
                for part in path:
                    steps = {"crate": (), "super": name[:-1], "self": name}
                    name = steps.get(part, (*name, part))
                yield name
            continue
        if token == "{":
            is_module = tokens[at - 2] == "mod"
            scopes.append((*scope, tokens[at - 1]) if is_module else scope)
        elif token == "}":
            scopes.pop()
        at += 1


def imports(sources: dict[Name, str]) -> set[tuple[Name, Name]]:
    """Pairs of a module and one that it takes something from."""
    modules = set(sources)
    named = {it: list(mentions(it, sources[it], modules)) for it in modules}

    def home(name: Name) -> Name:
        length = max(n for n in range(len(name) + 1) if name[:n] in modules)
        module, item = name[:length], name[length : length + 1]
        below = (it for it in named[module] if it[:length] == module)
        origins = (it for it in below if it[-1:] == item and len(it) > length + 1)
        origin = next((it for it in origins if it[: length + 1] in modules), None)
        return home(origin) if origin else module

    return {(it, home(name)) for it in modules for name in named[it]}


def faults(sources: dict[Name, str]) -> list[str]:
    """
    >>> crate = {(): "mod low; mod high;", ("low",): "", ("high",): "use crate::low::A;"}
    >>> faults(crate)
    []
    >>> faults(crate | {("low",): "fn f() { crate::high::g() }"})
    ['low imports high, which is a later layer']
    >>> faults(crate | {("low",): 'const A: &str = "crate::high::B"; // crate::high::B'})
    []
    >>> folder = crate | {("low",): "pub use self::a::A;", ("low", "a"): "use super::b::B;"}
    >>> faults(folder | {("low", "b"): "mod tests { use super::A; }"})
    []
    >>> faults(folder | {("low", "b"): "use crate::low::{self, A as C};"})
    ['a circle: low::a imports low::b; low::b imports low::a']
    """
    layers = re.findall(r"\bmod (\w+);", sources[()])
    found = []
    # For each module, its neighbours that it reaches, and one import that shows it.
    reaches: dict[Name, dict[Name, str]] = defaultdict(dict)
    for user, used in sorted(imports(sources)):
        fork = next((n for n, (a, b) in enumerate(zip(user, used)) if a != b), None)
        words = f"{'::'.join(user)} imports {'::'.join(used)}"
        if fork == 0 and layers.index(used[0]) > layers.index(user[0]):
            found.append(f"{words}, which is a later layer")
        elif fork:
            reaches[user[: fork + 1]].setdefault(used[: fork + 1], words)
    while True:
        try:
            TopologicalSorter(reaches).prepare()
            return found
        except CycleError as error:
            circle: list[Name] = error.args[1][::-1]
            steps = [reaches[a].pop(b) for a, b in pairwise(circle)]
            found.append("a circle: " + "; ".join(sorted(steps)))


def main() -> None:
    sources = {}
    for file in Path("src").rglob("*.rs"):
        name = file.with_suffix("").parts[1:]
        if name != ("main",):
            is_folder = name[-1] in ("mod", "lib")
            sources[name[:-1] if is_folder else name] = file.read_text("utf-8")
    sys.exit("\n".join(faults(sources)) or None)


if __name__ == "__main__":
    main()
