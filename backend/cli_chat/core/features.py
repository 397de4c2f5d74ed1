"""The flags that switch the built-in bot's behaviour."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

from cli_chat.core.errors import UsageError, suggest

_TRUTHS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)


@dataclass(frozen=True, slots=True)
class Features:
    enable_new_agentic_system: bool = True
    model_classifier: bool = False


FEATURE_NAMES = tuple(feature.name for feature in fields(Features))


def parse_truth(value: object, name: str) -> bool:
    word = str(value).strip().lower()
    if word not in _TRUTHS:
        raise UsageError(f"{name} cannot be {value!r}. {suggest(word, ('true', 'false'))}")
    return _TRUTHS[word]


def check_features(given: Mapping[str, object]) -> dict[str, bool]:
    """Return flags that people wrote, with known names and boolean values."""
    checked = {}
    for key, value in given.items():
        name = key.strip().lower().replace("-", "_")
        if name not in FEATURE_NAMES:
            raise UsageError(f"There is no feature {key!r}. {suggest(name, FEATURE_NAMES)}")
        checked[name] = parse_truth(value, f"The feature {name}")
    return checked


def parse_feature(setting: str) -> dict[str, bool]:
    """Read one `KEY=VALUE`."""
    key, equals, value = setting.partition("=")
    if not equals:
        [name] = check_features({key: True})
        raise UsageError(f"The feature {name} needs a value. Write {name}=true or {name}=false.")
    return check_features({key: value})
