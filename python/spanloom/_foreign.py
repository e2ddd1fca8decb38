"""Takes a fast transformers tokenizer wherever one of spanloom is needed."""

import copy
import json
import weakref
from typing import Any

from spanloom import _native

# For each foreign tokenizer by its `id`: the state in which it was converted, and the result.
_converted: dict[int, tuple[Any, _native.Tokenizer]] = {}


def as_tokenizer(tokenizer: Any) -> _native.Tokenizer:
    """A foreign tokenizer is converted once, and again if its added tokens or its smaller components change."""
    engine = getattr(tokenizer, "_engine", tokenizer)
    if isinstance(engine, _native.Tokenizer):
        return engine
    backend = getattr(tokenizer, "backend_tokenizer", None)
    if not hasattr(backend, "to_str"):
        kind = type(tokenizer).__name__
        raise TypeError(f"tokenizer must be a spanloom.Tokenizer or a fast transformers tokenizer, not {kind}")
    assert backend is not None
    config = _config_of(tokenizer)
    # The model and the normalizer are too large to be compared on every call.
    components = [part and part.__getstate__() for part in (backend.pre_tokenizer, backend.post_processor)]
    state = (config, components, len(backend.get_added_tokens_decoder()))

    key = id(tokenizer)
    if key in _converted:
        known_state, converted = _converted[key]
        if known_state == state:
            return converted
    else:
        weakref.finalize(tokenizer, _converted.pop, key, None)
    files = {"tokenizer.json": backend.to_str(), "tokenizer_config.json": json.dumps(config)}
    converted = _native.restore_tokenizer(version=1, files=files)
    _converted[key] = (state, converted)
    return converted


def as_optional_tokenizer(tokenizer: Any) -> _native.Tokenizer | None:
    return None if tokenizer is None else as_tokenizer(tokenizer)


def _config_of(tokenizer: Any) -> dict[str, Any]:
    """The part of a transformers tokenizer's tokenizer_config.json that spanloom reads."""
    roles = tokenizer.special_tokens_map
    config: dict[str, Any] = {name: token for name, token in roles.items() if isinstance(token, str)}
    for name in ("model_input_names", "padding_side", "chat_template", "chat_control_tokens"):
        config[name] = copy.copy(getattr(tokenizer, name, None))
    return config
