"""A transformers tokenizer that runs on spanloom.

transformers reads and changes the components and added tokens of a `tokenizers.Tokenizer`, so one is kept as the
description of the pipeline. It is never asked to encode: whenever it changes, spanloom compiles it again.
"""

from __future__ import annotations

import itertools
import json
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from spanloom import _native
from spanloom._transformers_rows import Page, Row

try:
    import tokenizers
    from transformers import AddedToken, BatchEncoding, PreTrainedTokenizerFast
except ImportError as error:
    raise ImportError("this needs transformers 5; install it with: pip install 'spanloom[transformers]'") from error

_PICKLE_VERSION = 1
# tokenizer.json decides the framing tokens, whatever these say.
_IGNORED_SETTINGS = ("add_bos_token", "add_eos_token", "model_type", "tokenizer_class")
_UNPICKLED = ("_tokenizer", "_compiled", "_is_lent", "_without_added", "deprecation_warnings")


def _with_added_tokens(setting: Any) -> Any:
    if isinstance(setting, dict) and "content" in setting:
        return AddedToken(**{flag: value for flag, value in setting.items() if flag != "__type"})
    return list(map(_with_added_tokens, setting)) if isinstance(setting, list) else setting


def _describe(json_text: str) -> Any:
    description = tokenizers.Tokenizer.from_str(json_text)
    description.no_truncation()
    description.no_padding()
    return description


def wrap(tokenizer: _native.Tokenizer, cls: Any = None, **overrides: Any) -> Any:
    files = _native.files_of(tokenizer)
    config = json.loads(files["tokenizer_config.json"])
    settings = {name: _with_added_tokens(value) for name, value in config.items() if name not in _IGNORED_SETTINGS}
    if "chat_template.jinja" in files:
        settings["chat_template"] = files["chat_template.jinja"]
    return (cls or SpanloomTokenizer)(tokenizer, **settings | overrides)


class SpanloomTokenizer(PreTrainedTokenizerFast):  # type: ignore[misc]
    """Made by `Tokenizer.for_transformers`. Limits are per call, so it is safe under threads."""

    def __init__(self, engine: _native.Tokenizer, **settings: Any) -> None:
        description = _describe(engine.to_str())
        self._is_lent = False
        self._compiled: tuple[_native.Tokenizer, Any] = (engine, self._state(description))
        self._without_added: tuple[_native.Tokenizer, _native.Tokenizer] | None = None
        super().__init__(tokenizer_object=_Uncopied(description), **settings)

    def _state(self, description: Any) -> list[Any]:
        """What can change without our hearing of it. A normalizer can be large, so it counts only once it was lent."""
        parts = [description.pre_tokenizer, description.post_processor, description.decoder]
        if self._is_lent:
            parts += [description.normalizer, *description.get_added_tokens_decoder().values()]
        return [part and part.__getstate__() for part in parts]

    @property
    def _engine(self) -> _native.Tokenizer:
        (engine, compiled), state = self._compiled, self._state(self._tokenizer)
        if state != compiled:
            engine = _native.with_components_of(engine, self._tokenizer.to_str())
            self._compiled = (engine, state)
        return engine

    @property
    def backend_tokenizer(self) -> Any:
        self._is_lent = True
        return self._tokenizer

    def _add_tokens(self, new_tokens: list[Any], special_tokens: bool = False) -> int:
        self._compiled = (self._compiled[0], None)
        return int(super()._add_tokens(new_tokens, special_tokens))

    def _encode_without_added_tokens(self, text: str) -> list[int]:
        engine, known = self._engine, self._without_added
        if known is None or known[0] is not engine:
            self._without_added = known = (engine, _native.without_added_tokens(engine))
        return list(known[1].encode(text, add_special_tokens=False).ids.tolist())

    def _encode_plus(self, text: Any, text_pair: Any = None, **options: Any) -> Any:
        if options.get("sanitize_control_tokens"):
            return super()._encode_plus(text, text_pair, **options)
        presplit, overflows = options.get("is_split_into_words", False), options.get("return_overflowing_tokens", False)
        texts, pairs, is_batched = _inputs(text, text_pair, presplit)
        truncation = getattr(options.get("truncation_strategy"), "value", "do_not_truncate")
        as_text = options.get("split_special_tokens")
        limits: dict[str, Any] = {
            "add_special_tokens": options.get("add_special_tokens", True),
            "special": "text" if (self.split_special_tokens if as_text is None else as_text) else "token",
            "max_length": None if truncation == "do_not_truncate" else options.get("max_length"),
            "truncation": "longest_first" if truncation == "do_not_truncate" else truncation,
            "truncation_side": self.truncation_side,
        }
        engine, stride = self._engine, options.get("stride", 0)

        def encode(texts: Any, pairs: Any, overlap: int | None) -> _native.Batch:
            if presplit:
                return _native.encode_presplit(engine, texts, pairs, overlap=overlap, **limits)
            return engine.encode_batch(texts, pairs=pairs, overlap=overlap, offsets="hf", **limits)

        batch = encode(texts, pairs, stride if overflows else None)
        lengths = np.diff(batch.row_splits)
        page = self._page(batch, 1 if pairs is None else 2, int(lengths.max(initial=0)), options)
        data = self._columns(page, lengths, options)
        rows = [Row(page, row) for row in range(len(batch))]
        if overflows:
            data["overflow_to_sample_mapping"] = sources = batch.source_rows.tolist()
            for _, group in itertools.groupby(zip(sources, rows), lambda pair: pair[0]):
                first, *rest = (row for _, row in group)
                first.overflowing = rest
        else:
            page.windows = lambda row: encode(texts[row : row + 1], pairs and pairs[row : row + 1], stride)
        if rows:
            longest = data["input_ids"][int(lengths.argmax())]
            self._eventual_warn_about_too_long_sequence(
                longest, options.get("max_length"), options.get("verbose", True)
            )
        if not is_batched and not overflows and options.get("return_tensors") is None:
            data = {name: values[0] if isinstance(values[0], list) else values for name, values in data.items()}
        n_sequences = page.n_sequences if rows else None
        return BatchEncoding(data, rows, tensor_type=options.get("return_tensors"), n_sequences=n_sequences)

    def _page(self, batch: _native.Batch, n_sequences: int, longest: int, options: dict[str, Any]) -> Page:
        strategy = getattr(options.get("padding_strategy"), "value", "do_not_pad")
        if strategy == "do_not_pad":
            return Page(batch, n_sequences, 0, False, (0, "", 0))
        width = options["max_length"] if strategy == "max_length" else longest
        width += -width % (options.get("pad_to_multiple_of") or 1)
        left = (options.get("padding_side") or self.padding_side) == "left"
        return Page(batch, n_sequences, width, left, (self.pad_token_id, self.pad_token, self.pad_token_type_id))

    def _columns(self, page: Page, lengths: Any, options: dict[str, Any]) -> dict[str, Any]:
        batch, width = page.batch, page.width or int(lengths.max(initial=0))
        is_rectangle = len(batch) and (lengths.max() <= page.width or (lengths == width).all())
        as_arrays = is_rectangle and options.get("return_tensors") is not None
        if as_arrays:
            mask = np.arange(width) < lengths[:, None]
            mask = mask[:, ::-1] if page.left else mask
        splits = list(itertools.pairwise(batch.row_splits.tolist()))

        def rows(flat: Any, filler: Any) -> Any:
            if as_arrays:
                cells = np.full((len(batch), width, *flat.shape[1:]), filler, np.int64)
                cells[mask] = flat
                return cells
            values = flat.tolist() if flat.ndim == 1 else list(zip(*flat.T.tolist()))
            return [page.fill(values[start:end], filler) for start, end in splits]

        def is_wanted(name: str) -> bool:
            wanted = options.get(f"return_{name}")
            return bool(name in self.model_input_names if wanted is None else wanted)

        columns: list[tuple[str, Any, Callable[[], Any]]] = [
            ("input_ids", True, lambda: rows(batch.ids, page.pad_id)),
            ("token_type_ids", is_wanted("token_type_ids"), lambda: rows(batch.type_ids, page.pad_type_id)),
            ("attention_mask", is_wanted("attention_mask"), lambda: rows(np.ones_like(batch.ids), 0)),
            (
                "special_tokens_mask",
                options.get("return_special_tokens_mask"),
                lambda: rows(batch.special_tokens_mask, 1),
            ),
            ("offset_mapping", options.get("return_offsets_mapping"), lambda: rows(batch.spans, (0, 0))),
            ("length", options.get("return_length"), lambda: np.maximum(lengths, page.width).tolist()),
        ]
        return {name: compute() for name, wanted, compute in columns if wanted}

    def _decode(
        self,
        token_ids: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **_: Any,
    ) -> str:
        ids = token_ids["input_ids"] if isinstance(token_ids, dict) else token_ids
        text = _native.decode_known(self._engine, [ids] if isinstance(ids, int) else ids, skip_special_tokens)
        wanted = (
            self.clean_up_tokenization_spaces if clean_up_tokenization_spaces is None else clean_up_tokenization_spaces
        )
        # As in transformers, this is not done to BPE unless forced, since there it would corrupt the text.
        forced = getattr(self, "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output", False)
        if wanted and (forced or not isinstance(self._tokenizer.model, tokenizers.models.BPE)):
            return str(self.clean_up_tokenization(text))
        return text

    def convert_tokens_to_string(self, tokens: list[str]) -> str:
        return _native.join_tokens(self._engine, tokens)

    def _save_pretrained(
        self,
        save_directory: Any,
        file_names: tuple[str, ...],
        legacy_format: Any = None,
        filename_prefix: str | None = None,
    ) -> tuple[str, ...]:
        prefix = os.path.join(save_directory, f"{filename_prefix}-" if filename_prefix else "")
        self._engine.save(prefix + "tokenizer.json")
        # The folder must load where spanloom is not installed.
        with open(prefix + "tokenizer_config.json", encoding="utf-8") as file:
            config = json.load(file) | {"tokenizer_class": "PreTrainedTokenizerFast"}
        _native.write_file(prefix + "tokenizer_config.json", json.dumps(config, indent=2, ensure_ascii=False) + "\n")
        return (*file_names, prefix + "tokenizer.json")

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, **settings: Any) -> Any:
        hub = {
            name: settings.pop(name)
            for name in ("revision", "token", "cache_dir", "local_files_only")
            if name in settings
        }
        return wrap(_native.Tokenizer.from_pretrained(pretrained_model_name_or_path, **hub), cls, **settings)

    def __reduce__(self) -> tuple[Any, ...]:
        settings = {name: value for name, value in self.__dict__.items() if name not in _UNPICKLED}
        return restore, (_PICKLE_VERSION, self._engine, settings, type(self))


class _Uncopied:
    """transformers makes a deep copy of the object that it is given. This one is ours alone, so that is waste."""

    def __init__(self, description: Any) -> None:
        self.description = description

    def __deepcopy__(self, _: Any) -> Any:
        return self.description


def restore(version: int, engine: _native.Tokenizer, settings: dict[str, Any], cls: Any) -> Any:
    """Stored pickles call this by its name and module."""
    if version > _PICKLE_VERSION:
        raise ValueError(f"this pickle has version {version}, which is too new; upgrade spanloom")
    restored = cls.__new__(cls)
    SpanloomTokenizer.__init__(restored, engine)
    restored.__dict__.update(settings)
    return restored


def _inputs(text: Any, pair: Any, presplit: bool) -> tuple[list[Any], list[Any] | None, bool]:
    """The texts, their pairs, and whether the call was for a batch."""
    lists = (list, tuple)
    if not isinstance(text, (str, *lists)):
        raise ValueError(f"text must be a str, a list of them, or a list of lists of words, not {type(text).__name__}")
    if not isinstance(text, lists) or (presplit and not (text and isinstance(text[0], lists))):
        return [text], [pair] if pair else None, False
    if pair is not None:
        return list(text), pair if isinstance(pair, str) else list(pair), True

    def is_pair(row: Any) -> bool:
        return isinstance(row, lists) and len(row) == 2 and isinstance(row[0], lists) == presplit

    if text and all(map(is_pair, text)):
        return [row[0] for row in text], [row[1] for row in text], True
    return list(text), None, True
