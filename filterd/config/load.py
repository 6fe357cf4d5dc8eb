"""From a YAML file to Settings. Whatever is wrong with the file is said in one line."""

import os
import re
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec import inspect

from filterd.config import Settings
from filterd.errors import FilterdError

DEFAULT = Path("/etc/filterd/filterd.yaml")
SWITCH = {"true": True, "on": True, "false": False, "off": False}  # in place of a section that has `enabled`
CREDENTIALS = Path("/run/credentials/filterd.service")  # systemd names it to the service, but not to a command


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """A key given twice is an error, where PyYAML would drop the first. A key with no value is left out."""
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"`{key.value}` is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return {key: value for key, value in super().construct_mapping(node, deep).items() if value is not None}


def locate(given: Path | None) -> Path | None:
    """The file named on the command line, or by FILTERD_CONFIG, or the default one if it exists."""
    named = given or os.environ.get("FILTERD_CONFIG")
    return Path(named).absolute() if named else DEFAULT if DEFAULT.exists() else None


def load(path: Path | None) -> Settings:
    if path is None:
        return Settings()
    os.environ.setdefault("CREDENTIALS_DIRECTORY", str(CREDENTIALS))

    def parse(kind: type, value: object) -> object:
        if kind is not Path:
            return kind(value)
        if not isinstance(value, str) or not value.strip() or "\0" in value:
            raise ValueError(f"expected a path, got {value!r}")
        expanded = os.path.expanduser(os.path.expandvars(value))  # noqa: PTH111  (Path's raises RuntimeError)
        if unknown := re.search(r"^~[^/]*|\$\{\w*\}|\$\w+", expanded):
            raise ValueError(f"{unknown[0]} is not known here")
        return path.parent / expanded

    try:
        data = yaml.load(path.read_bytes(), _Loader)
        data = {} if data is None else _normalized(data, inspect.type_info(Settings))
        return msgspec.convert(data, Settings, strict=False, dec_hook=parse)
    except RecursionError:
        cause = "it is nested too deeply"
    except OSError as error:
        cause = str(error.strerror)
    except yaml.YAMLError as error:
        cause = _yaml_cause(error)
    except (ValueError, msgspec.ValidationError) as error:
        cause = _setting_cause(str(error))
    raise FilterdError(f"{path}: {cause}")


def _normalized(value: object, kind: inspect.Type) -> object:
    """A list needs no brackets, and a choice may be in capitals."""
    match kind:
        case inspect.Metadata(type=inner) | inspect.UnionType(types=(inner, *_)):
            return _normalized(value, inner)
        case inspect.StructType() if isinstance(value, dict):
            fields = {field.name: field.type for field in kind.fields}
            return {key: _normalized(each, fields[key]) if key in fields else each for key, each in value.items()}
        case inspect.StructType() if isinstance(value, bool | str) and "enabled" in kind.cls.__struct_fields__:
            return {"enabled": SWITCH[word]} if (word := str(value).lower()) in SWITCH else value
        case inspect.DictType(value_type=inner) if isinstance(value, dict):
            return {key: _normalized(each, inner) for key, each in value.items()}
        case inspect.VarTupleType() if isinstance(value, str):
            return [part.strip() for part in value.split(",") if part.strip()]
        case inspect.VarTupleType(item_type=inner):
            return [_normalized(each, inner) for each in (value if isinstance(value, list) else [value])]
        case inspect.LiteralType() if isinstance(value, str):
            return value.lower()
    return value


def _yaml_cause(error: yaml.YAMLError) -> str:
    if not isinstance(error, yaml.MarkedYAMLError) or not (mark := error.problem_mark):
        return f"this is not UTF-8 text: {str(error).splitlines()[0]}"
    hint = ""
    if "'\\t'" in str(error.problem):
        hint = "; use spaces, not tabs"
    elif "\xa0" in (mark.buffer or ""):
        hint = "; the file has a no-break space, as text from a web page may: use plain ones"
    elif re.search(r"\[[0-9a-f:]+\]:", mark.get_snippet() or ""):
        hint = '; put an IPv6 address in quotes, as in "[::1]:25"'
    return f"line {mark.line + 1}: {error.problem}{hint}"


def _setting_cause(message: str) -> str:
    """Reword msgspec's message, which speaks of JSON, to lead with the setting's name."""
    problem, _, where = message.partition(" - at `$")
    name = where.strip(".`")
    if found := re.fullmatch(r"Object (contains unknown|missing required) field `(.*)`", problem, re.DOTALL):
        key = ascii(f"{name}.{found[2]}".lstrip("."))[1:-1]  # shows a no-break space pasted from a web page
        return f"unknown setting `{key}`" if found[1] == "contains unknown" else f"`{key}` is required"
    for theirs, ours in (("object", "`key: value` lines"), ("array", "a list"), ("str", "text"), ("int", "an integer")):
        problem = re.sub(f"`{theirs}( \\| null)?`", ours, problem)
    problem = problem[0].lower() + problem[1:].replace("enum ", "")
    return f"{name}: {problem}" if name else problem
