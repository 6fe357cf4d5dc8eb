import importlib
import pkgutil
import re
from re import _constants, _parser

import filterd


def unsafe_repeats(node):
    """How many possessive repeats there are of a group that is not atomic."""
    if not isinstance(node, _parser.SubPattern | tuple | list):
        return 0
    own = 0
    if len(node) == 2 and node[0] is _constants.POSSESSIVE_REPEAT:
        kinds = [str(kind) for kind, _ in node[1][2]]
        own = kinds not in (["ATOMIC_GROUP"], ["IN"], ["ANY"], ["LITERAL"], ["NOT_LITERAL"])
    return own + sum(map(unsafe_repeats, node))


def test_no_pattern_meets_the_possessive_bug_of_debian_12s_python():
    """In Python 3.11.2, `(?:...)*+` keeps what its last, failed round has consumed. `(?>...)*+` does not."""
    assert [unsafe_repeats(_parser.parse(each)) for each in ("x|(?:ab)*+", "x|(?>ab)*+a++")] == [1, 0]
    names = [module.name for module in pkgutil.walk_packages(filterd.__path__, "filterd.")]
    values = [
        each for name in names if name != "filterd.__main__" for each in vars(importlib.import_module(name)).values()
    ]
    values += [each for value in values if isinstance(value, list) for each in value]
    patterns = [value for value in values if isinstance(value, re.Pattern)]
    assert len(patterns) > 50
    assert [each.pattern for each in patterns if unsafe_repeats(_parser.parse(each.pattern, each.flags))] == []
