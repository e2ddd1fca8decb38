"""Takes a fast transformers tokenizer wherever one of spanloom is needed."""

import copy
import json
import weakref
from typing import Any

from spanloom import _native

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
    config: dict[str, Any] = {
        name: token for name, token in tokenizer.special_tokens_map.items() if isinstance(token, str)
    }
    for name in ("model_input_names", "padding_side", "chat_template", "chat_control_tokens"):
        config[name] = copy.copy(getattr(tokenizer, name, None))
    parts = [part and part.__getstate__() for part in (backend.pre_tokenizer, backend.post_processor)]
    state = (config, parts, len(backend.get_added_tokens_decoder()))
    key = id(tokenizer)
    if key not in _converted:
        weakref.finalize(tokenizer, _converted.pop, key, None)
    if key not in _converted or _converted[key][0] != state:
        files = {"tokenizer.json": backend.to_str(), "tokenizer_config.json": json.dumps(config)}
        _converted[key] = (state, _native.restore_tokenizer(1, files))
    return _converted[key][1]
