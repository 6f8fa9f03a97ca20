"""Finding and loading a Hugging Face model, from a name or a folder."""

from pathlib import Path
from typing import Any

from kgreason.errors import InputError
from kgreason.progress import note
from kgreason.storage import file_fingerprint, fingerprint

_FILES = ("*.json", "*.txt", "*.model", "*.safetensors", "*.bin")


def identity(name: str) -> str:
    """What caches are keyed by: a folder's content, or a hub name, whose first download is the copy we keep using."""
    folder = Path(name)
    if not folder.is_dir():
        return name
    return fingerprint(sorted((f.name, file_fingerprint(f)) for pattern in _FILES for f in folder.glob(pattern)))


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
    from safetensors import SafetensorError

    transformers.logging.set_verbosity_error()
    local = is_downloaded(name)
    if local:
        transformers.logging.disable_progress_bar()
    else:
        note(f"Downloading the encoder {name} from Hugging Face.")
        transformers.logging.enable_progress_bar()
    loader = transformers.AutoModelForMaskedLM if masked_lm else transformers.AutoModel
    try:
        # The tokenizer comes first, so that weights in the cache mean that the download is whole.
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, local_files_only=local)
        model, report = loader.from_pretrained(
            name, local_files_only=local, dtype=torch.float32, output_loading_info=True
        )
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        advice = "" if local else " Check the name and the network, or give a folder that holds the model."
        raise InputError(f"Cannot load the encoder {name}: {str(error).splitlines()[0]}{advice}") from error
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise InputError(f"The encoder {name} lacks {len(missing)} of its weights, among them {missing[0]}.")
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"The encoder {name} has no tokenizer files. Save its tokenizer in the same folder.")
    model.pooler = None
    return tokenizer, model.eval()
