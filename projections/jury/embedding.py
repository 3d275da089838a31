"""Sentence embeddings from a local ONNX model, loaded only when a text has not been seen before."""

import hashlib
import os
import zlib
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

MODEL = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
"""The weights that the consensus was calibrated on."""
FOLDER_VARIABLE = "PEERJURY_EMBEDDINGS"

Vector = NDArray[np.int16]
"""A unit vector times 2**14. Whole numbers make every later step exact on any machine."""

_DIMENSIONS = 384
_WINDOW_TOKENS = 254  # The model was made for 256, two of them markers.
_WEIGHTS = ("onnx/model.onnx", "model.onnx", "onnx/model_quantized.onnx", "model_quantized.onnx")
_PATIENCE_S = 3
_STORED = np.dtype([("key", "V16"), ("vector", "<i2", _DIMENSIONS)])
_NOT_INSTALLED = "the embedding model is not installed. Install peerjury's extra `embeddings`."


class _Missing(Exception):
    """The model cannot be had. The message says why, and what to do."""


@dataclass(frozen=True)
class Embedded:
    vectors: Mapping[str, Vector]
    """By text. Empty if the model is missing."""
    missing: str | None = None


def embedded(texts: Collection[str], cache: Path | None = None) -> Embedded:
    """Embed whole texts. A vector depends on its text alone, and is kept in the folder `cache`."""
    if not texts:
        return Embedded({})
    model = _model(os.environ.get(FOLDER_VARIABLE) or None)
    if isinstance(model, str):
        return Embedded({}, model)
    try:
        return Embedded(model.vectors(texts, cache))
    except _Missing as missing:
        return Embedded({}, str(missing))


def cosine(first: Vector, second: Vector) -> float:
    return int(first.astype(np.int64) @ second.astype(np.int64)) / 2**28


@lru_cache(maxsize=4)  # A failure is remembered too, so a process waits for the hub only once.
def _model(folder: str | None) -> "_Model | str":
    if not all(find_spec(name) for name in ("onnxruntime", "tokenizers")):
        return _NOT_INSTALLED
    try:
        return _Model(*(_in_folder(Path(folder).expanduser()) if folder else _from_hub()))
    except (_Missing, OSError) as missing:
        return str(missing)


def _in_folder(folder: Path) -> tuple[Path, Path]:
    """Accept a snapshot, or a Hugging Face cache at any level above one."""
    repository = f"models--{MODEL.replace('/', '--')}/snapshots/*"
    patterns = ("snapshots/*", repository, f"hub/{repository}", "*")
    for root in (folder, *(each for pattern in patterns for each in sorted(folder.glob(pattern)))):
        for name in _WEIGHTS:
            if (root / name).is_file() and (root / "tokenizer.json").is_file():
                return root / name, root / "tokenizer.json"
    raise _Missing(
        f"the embedding model is not in the folder that {FOLDER_VARIABLE} names. Put {MODEL}'s "
        "tokenizer.json and onnx/model.onnx there, or unset it to fetch the model."
    )


def _from_hub() -> tuple[Path, Path]:
    if not find_spec("huggingface_hub"):
        raise _Missing(_NOT_INSTALLED)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub as hub

    def fetched(name: str) -> Path:
        cached = hub.try_to_load_from_cache(MODEL, name, revision=REVISION)
        if isinstance(cached, str):
            return Path(cached)
        # A download tries for a long time before it gives up; this asks once.
        url = hub.hf_hub_url(MODEL, name, revision=REVISION)
        hub.get_hf_file_metadata(url, token=False, timeout=_PATIENCE_S)
        return Path(hub.hf_hub_download(MODEL, name, revision=REVISION, token=False))

    try:
        return fetched(_WEIGHTS[0]), fetched("tokenizer.json")
    except Exception as error:  # Which errors depends on the HTTP library of the hub's version.
        raise _Missing(
            f"the embedding model {MODEL} could not be fetched ({type(error).__name__}). Report "
            f"again when online, or set {FOLDER_VARIABLE} to a folder that holds it."
        ) from None


class _Model:
    def __init__(self, weights: Path, tokenizer: Path) -> None:
        self._files = weights, tokenizer
        with weights.open("rb") as file:
            file.seek((size := weights.stat().st_size) // 2)
            self._identity = hashlib.sha256(b"%d %d %b" % (_WINDOW_TOKENS, size, file.read(2**16)))
        self._known: dict[bytes, Vector] = {}
        self._encoder: _Encoder | None = None

    def vectors(self, texts: Collection[str], cache: Path | None) -> dict[str, Vector]:
        keys = {text: self._key(text) for text in texts}
        file = cache / "embeddings.bin" if cache else None
        stored = _load(file) if file else {}
        known = self._known | stored
        if new := [text for text, key in keys.items() if key not in known]:
            try:
                self._encoder = self._encoder or _Encoder(*self._files)
                with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
                    made = pool.map(self._encoder.vector, new)
                    known.update(zip(map(keys.__getitem__, new), made, strict=True))
            except Exception as error:  # Neither library has a root exception of its own.
                raise _Missing(
                    f"the embedding model could not be loaded ({type(error).__name__}). "
                    f"Replace its files with those of {MODEL}."
                ) from None
        self._known = wanted = {key: known[key] for key in keys.values()}
        if file and not wanted.keys() <= stored.keys():
            _store(file, stored | wanted)
        return {text: wanted[key] for text, key in keys.items()}

    def _key(self, text: str) -> bytes:
        key = self._identity.copy()
        key.update(text.encode())
        return key.digest()[:16]


class _Encoder:
    def __init__(self, weights: Path, tokenizer: Path) -> None:
        # ONNX Runtime reports to its maker by default, and reads this as it is imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # One thread and one window for each call: no sum's order depends on what else is embedded.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()

    def vector(self, text: str) -> Vector:
        """Return the mean over every token, a long text being read in equal windows."""
        opening, *tokens, closing = self._tokenizer.encode(text).ids
        total = np.zeros(_DIMENSIONS)
        for window in np.array_split(tokens, -(-len(tokens) // _WINDOW_TOKENS) or 1):
            ids = np.array([[opening, *window, closing]], np.int64)
            given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            states = self._session.run(None, {name: given[name] for name in self._inputs})[0]
            total += states[0].sum(axis=0, dtype=np.float64)
        vector: Vector = np.rint(total / np.linalg.norm(total) * 2**14).astype(np.int16)
        return vector


def _load(file: Path) -> dict[bytes, Vector]:
    with suppress(OSError, ValueError):
        data = file.read_bytes()
        if zlib.crc32(data[4:]).to_bytes(4) == data[:4]:
            rows = np.frombuffer(data, _STORED, offset=4)
            return dict(zip(rows["key"].tolist(), rows["vector"], strict=True))
    return {}


def _store(file: Path, vectors: dict[bytes, Vector]) -> None:
    data = np.array(list(vectors.items()), _STORED).tobytes()
    # The checksum tells a reader that meets half a file to embed again.
    with suppress(OSError):
        file.write_bytes(zlib.crc32(data).to_bytes(4) + data)
