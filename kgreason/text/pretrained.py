"""Finding and loading a Hugging Face model, from a name or a folder."""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kgreason.errors import InputError
from kgreason.progress import note
from kgreason.storage import file_fingerprint, fingerprint

_FILES = ("*.json", "*.txt", "*.model", "*.safetensors", "*.bin")
_WHOLE = "Save or download the model and its tokenizer again."
# Dashboard tabs are threads. Two may neither import transformers nor reconfigure a fast tokenizer at once.
LOADING = threading.Lock()


def identity(name: str) -> str:
    """What caches are keyed by: a folder's content, or a hub name, whose first download is the copy we keep using."""
    folder = Path(name)
    if not folder.is_dir():
        return name
    return fingerprint(sorted((f.name, file_fingerprint(f)) for pattern in _FILES for f in folder.glob(pattern)))


def check_unchanged(encoders: Mapping[str, str], checkpoint: str) -> None:
    """Refuse a checkpoint whose encoder folders no longer have these identities: its answers would be noise."""
    for name, trained_with in encoders.items():
        if identity(name) != trained_with:
            fault = "has changed since" if Path(name).is_dir() else "is no longer there"
            raise InputError(
                f"{checkpoint} was trained with the encoder in {name}, which {fault}. Restore it, or train again."
            )


def is_downloaded(name: str) -> bool:
    """Whether the model loads without a network."""
    if Path(name).is_dir():
        return True
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    try:
        weights = [try_to_load_from_cache(name, file) for file in ("model.safetensors", "pytorch_model.bin")]
    except HFValidationError:
        raise InputError(f"The encoder {name!r} is neither a folder nor a Hugging Face name.") from None
    return any(isinstance(path, str) for path in weights)


def load_pretrained(name: str, *, masked_lm: bool = False) -> tuple[Any, Any]:
    """The tokenizer and the float32 model in evaluation mode. A missing weight is an error, never a random one."""
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    local = is_downloaded(name)
    if local:
        transformers.logging.disable_progress_bar()
    else:
        note(f"Downloading the encoder {name} from Hugging Face.")
        transformers.logging.enable_progress_bar()
    loader = transformers.AutoModelForMaskedLM if masked_lm else transformers.AutoModel
    options = {"local_files_only": local, "trust_remote_code": False}
    try:
        # The tokenizer comes first, so that weights in the cache mean that the download is whole.
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
        # Drawing an unused pooler must not make a seeded run depend on whether the model was loaded before.
        with torch.random.fork_rng([]):
            model, report = loader.from_pretrained(
                name, dtype=torch.float32, output_loading_info=True, ignore_mismatched_sizes=True, **options
            )
    except Exception as error:  # The readers of these files raise many kinds, plain Exception among them.
        cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
        advice = _WHOLE if local else "Check the name and the network, or give a folder that holds the model."
        raise InputError(f"Cannot load the encoder {name}: {cause}. {advice}") from error
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise InputError(f"The encoder {name} lacks {len(missing)} of its weights, among them {missing[0]}. {_WHOLE}")
    if misfits := sorted(key for key, *_ in report["mismatched_keys"]):
        raise InputError(f"The weights of the encoder {name} do not fit its config.json, at {misfits[0]}. {_WHOLE}")
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"The encoder {name} has no tokenizer files. Save its tokenizer in the same folder.")
    if len(tokenizer) > model.get_input_embeddings().num_embeddings:
        raise InputError(f"The encoder {name} has fewer embeddings than its tokenizer has tokens. {_WHOLE}")
    model.pooler = None
    return tokenizer, model.eval()
