"""The transformers back end with species."""

import os
from typing import Any

from spanloom import _calls, _native, _transformers
from spanloom.dna import DnaTokenizer

_SPECIES_METHODS = (
    "has_species",
    "suggest_species",
    "convert_species_to_ids",
    "convert_ids_to_species",
    "species_names",
    "species_vocab_sha256",
    "species_to_id",
    "id_to_species",
)


def wrap(dna: DnaTokenizer, **settings: Any) -> Any:
    wrapped = _transformers.wrap(
        dna.tokenizer, SpanloomDnaTokenizer, **{"model_max_length": dna.model_max_length} | settings
    )
    wrapped._dna = dna
    return wrapped


class SpanloomDnaTokenizer(_transformers.SpanloomTokenizer):
    """Made by `DnaTokenizer.for_transformers`."""

    _dna: DnaTokenizer

    def __getattr__(self, name: str) -> Any:
        return getattr(self._dna, name) if name in _SPECIES_METHODS else super().__getattr__(name)

    def __call__(
        self,
        text: Any = None,
        text_pair: Any = None,
        *more: Any,
        species: Any = None,
        unknown_species: Any = "raise",
        **options: Any,
    ) -> Any:
        encoded = super().__call__(text, text_pair, *more, **options)
        if species is not None:
            texts, _, is_batched = _calls.inputs(text, text_pair, options.get("is_split_into_words", False))
            sources = list(map(int, encoded.get("overflow_to_sample_mapping", range(len(texts)))))
            ids = self._dna._species_ids(species, unknown_species, sources, len(texts), is_batched)
            is_bare = not (is_batched or options.get("return_overflowing_tokens") or options.get("return_tensors"))
            encoded["species_ids"] = ids[0] if is_bare else ids
            encoded.convert_to_tensors(options.get("return_tensors"))
        return encoded

    def _save_pretrained(
        self,
        save_directory: Any,
        file_names: tuple[str, ...],
        legacy_format: Any = None,
        filename_prefix: str | None = None,
    ) -> tuple[str, ...]:
        saved = super()._save_pretrained(save_directory, file_names, legacy_format, filename_prefix)
        if (table := self._dna._native.files().get("species_vocab.txt")) is None:
            return saved
        path = os.path.join(save_directory, f"{filename_prefix}-" * bool(filename_prefix) + "species_vocab.txt")
        _native.write_file(path, table)
        return (*saved, path)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, **settings: Any) -> Any:
        hub = _transformers.take_hub_settings(settings)
        return wrap(DnaTokenizer.from_pretrained(pretrained_model_name_or_path, **hub), **settings)
