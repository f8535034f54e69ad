"""Lesson 17's two pretrained models, by name or from folders. Needs the language extra."""

import os
from pathlib import Path
from typing import Any, NamedTuple

WITHOUT = (
    "The cells that need the models will do nothing until this cell succeeds. "
    "You can still write and check all of the exercises."
)
NO_PACKAGE = (
    "This lesson needs the transformers package. To install it, run "
    '`%pip install "transformers>=5,<6"` in a new cell, and restart the kernel.'
)


class Models(NamedTuple):
    """Both networks are frozen, and in evaluation mode."""

    writer: Any
    tokenizer: Any
    judge: Any
    judge_tokenizer: Any


def load_models(writer: str | Path, judge: str | Path) -> Models | None:
    """A GPT-2 and a sentiment classifier, each by its name on the Hub, or by its folder.

    If that fails, it prints the reason and returns None, so that Run All reaches the exercises.
    """
    try:
        import huggingface_hub
        import transformers
    except ImportError:
        print(NO_PACKAGE, WITHOUT, sep="\n")
        return None
    transformers.logging.set_verbosity_error()
    huggingface_hub.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    huggingface_hub.utils.enable_progress_bars()  # only a download is worth a bar

    loaded: list[Any] = []
    for source, kind, check in (
        (writer, transformers.AutoModelForCausalLM, _require_gpt2),
        (judge, transformers.AutoModelForSequenceClassification, _require_sentiment),
    ):
        place = os.path.expanduser(source)
        try:
            check(transformers.AutoConfig.from_pretrained(place))
            model = kind.from_pretrained(place, dtype="float32").requires_grad_(False)
            loaded += [model, _tokenizer(place)]
        except Exception as error:  # the Hub, its HTTP client and each file format have their own
            reason = str(error).strip().partition("\n")[0]
            print(
                f"Could not load {source}. A name needs a network the first time, and a folder "
                f"must hold all of the model's files.\nThe reason: {reason}\n{WITHOUT}"
            )
            return None
    return Models(*loaded)


def _require_gpt2(config: Any) -> None:
    if config.model_type != "gpt2":
        raise ValueError(f"The writer must be a GPT-2 model, and this is {config.model_type}.")


def _require_sentiment(config: Any) -> None:
    """Any other model would load too, with a random last layer."""
    labels = [label.upper() for _, label in sorted(config.id2label.items())]
    if labels != ["NEGATIVE", "POSITIVE"]:
        raise ValueError(f"The judge's labels must be NEGATIVE and POSITIVE, and are {labels}.")


def _tokenizer(place: str) -> Any:
    """Without its files, a tokenizer would load too, and know only its special tokens."""
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(place)
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ValueError("The tokenizer's files are missing.")
    return tokenizer
