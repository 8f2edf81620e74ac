"""Pretrained speech recognisers, and the match error rate of what they write."""

import re
from typing import Any

import jiwer
import torch
import transformers

from edge_daemon.array_types import Floats
from edge_daemon.ear.shredder import RATE
from edge_daemon.errors import HushcountError
from edge_daemon.lab.training.optimiser import FAST_FLOAT

WAV2VEC2 = "facebook/wav2vec2-base-960h"
# Five seconds hold fewer; past this a recogniser is only repeating itself.
_MAX_TOKENS = 32
_BATCH = 10


def match_error_rate(references: list[str], hypotheses: list[str]) -> float:
    return float(jiwer.mer([_words(text) for text in references], [_words(t) for t in hypotheses]))


def _words(text: str) -> str:
    return " ".join(re.findall(r"[a-z0-9]+", text.lower().replace("'", "")))


def _load(model_class: Any, name: str) -> tuple[Any, Any]:
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    processor_class: Any = transformers.AutoProcessor
    try:
        model = model_class.from_pretrained(name).to(FAST_FLOAT)
        return processor_class.from_pretrained(name), model.eval()
    except OSError:
        raise HushcountError(f"Can't load {name}. The audit needs huggingface.co once.") from None


class Whisper:
    name = "whisper"

    def __init__(self, model: str) -> None:
        self._processor, self._model = _load(transformers.WhisperForConditionalGeneration, model)

    @torch.inference_mode()
    def __call__(self, clips: list[Floats]) -> list[str]:
        texts: list[str] = []
        for start in range(0, len(clips), _BATCH):
            heard = self._processor(
                clips[start : start + _BATCH], sampling_rate=RATE, return_tensors="pt"
            )
            tokens = self._model.generate(
                heard.input_features.to(FAST_FLOAT), language="en", max_new_tokens=_MAX_TOKENS
            )
            texts += self._processor.batch_decode(tokens, skip_special_tokens=True)
        return texts


class Wav2Vec2:
    name = "wav2vec2"

    def __init__(self) -> None:
        self._processor, self._model = _load(transformers.Wav2Vec2ForCTC, WAV2VEC2)

    @torch.inference_mode()
    def __call__(self, clips: list[Floats]) -> list[str]:
        texts: list[str] = []
        for clip in clips:
            heard = self._processor(clip, sampling_rate=RATE, return_tensors="pt")
            logits = self._model(heard.input_values.to(FAST_FLOAT)).logits
            texts += self._processor.batch_decode(logits.argmax(2))
        return texts


def recognisers(whisper: str) -> tuple[Whisper, Wav2Vec2]:
    return Whisper(whisper), Wav2Vec2()
