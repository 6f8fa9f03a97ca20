"""The question sets that have a name, and the files that they come from."""

from dataclasses import dataclass

from kgreason.data.downloads import RemoteFile, locate
from kgreason.errors import InputError


@dataclass(frozen=True)
class NamedSet:
    """`graph` names the graph that the set is used with."""

    title: str
    credit: str
    graph: str
    splits: tuple[str, ...] = ("train", "dev", "test")


NAMED_SETS = {
    "starter": NamedSet("Starter", "Model-written; a demonstration, not a benchmark", "starter", ("train", "dev")),
    "csqa": NamedSet("CommonsenseQA", "Talmor et al. 2019 (MIT); in-house split by Lin et al. 2019", "conceptnet"),
    "obqa": NamedSet("OpenBookQA", "Mihaylov et al. 2018", "conceptnet"),
    "obqa-facts": NamedSet("OpenBookQA with its supporting facts", "Mihaylov et al. 2018", "conceptnet"),
    "medqa": NamedSet("MedQA-USMLE", "Jin et al. 2021 (MIT)", "ddb"),
}
"""By the name before the colon in `csqa:dev`."""

_CSQA = "https://s3.amazonaws.com/commensenseqa"  # The misspelling is the bucket's.
CSQA_TRAIN = RemoteFile(
    "csqa/train_rand_split.jsonl",
    f"{_CSQA}/train_rand_split.jsonl",
    "58ffa3c8472410e24b8c43f423d89c8a003d8284698a6ed7874355dedd09a2fb",
    3_785_890,
)
CSQA_DEV = RemoteFile(
    "csqa/dev_rand_split.jsonl",
    f"{_CSQA}/dev_rand_split.jsonl",
    "3210497fdaae614ac085d9eb873dd7f4d49b6f965a93adadc803e1229fd8a02a",
    471_653,
)
CSQA_TRAIN_IDS = RemoteFile(
    "csqa/inhouse_split_qids.txt",
    "https://raw.githubusercontent.com/michiyasunaga/qagnn/53eb88998e3365b19239a77ba4038042ca0a449a"
    "/data/csqa/inhouse_split_qids.txt",
    "bc24a08c60927c72510e2f046929178b6baf9f9b26b3ac103b63bcff8f4d1d6b",
    280_716,
)
OBQA = RemoteFile(
    "obqa/OpenBookQA-V1-Sep2018.zip",
    "https://s3-us-west-2.amazonaws.com/ai2-website/data/OpenBookQA-V1-Sep2018.zip",
    "82368cf05df2e3b309c17d162e10b888b4d768fad6e171e0a041954c8553be46",
    1_446_098,
)


def _medqa(split: str, sha256: str, estimated_size: int) -> RemoteFile:
    name = f"{split}-00000-of-00001.parquet"
    revision = "https://huggingface.co/datasets/bigbio/med_qa/resolve/484a6c066fe8e75c83edea0c88b5169316714fcd"
    return RemoteFile(f"medqa/{name}", f"{revision}/med_qa_en_4options_source/{name}", sha256, estimated_size)


MEDQA = {
    "train": _medqa("train", "b8355af7b58b9de2bf95751b1f7c3ae30be4b4df0c2f7ae0998c0866a7fd5e2b", 8_000_000),
    "dev": _medqa("validation", "6962f5537d8a349244208f02583ee9bc5ef2807e4aee912c33dfbd240feb5620", 1_000_000),
    "test": _medqa("test", "b50b49fad2642c10ed343c6174d5ab0cb8efad434e7b66465ac471094eb57deb", 1_000_000),
}
MEDQA_PARTIAL = "medqa/train_partial.jsonl"


def split_name(name: str) -> tuple[str, str] | None:
    """The set and the split in `csqa:dev`, or None if `name` does not start with a known set."""
    key, _, split = name.partition(":")
    if key not in NAMED_SETS:
        return None
    if split not in NAMED_SETS[key].splits:
        names = ", ".join(f"{key}:{known}" for known in NAMED_SETS[key].splits)
        raise InputError(f"{name!r} does not name a split of {NAMED_SETS[key].title}. Use one of {names}.")
    return key, split


def medqa_source(split: str) -> RemoteFile | str:
    """The authors' JSONL file if it is here, else the Parquet file. A partial training set is the last resort."""
    if locate(authors := f"medqa/phrases_no_exclude_{split}.jsonl"):
        return authors
    if split == "train" and not locate(MEDQA[split]) and locate(MEDQA_PARTIAL):
        return MEDQA_PARTIAL
    return MEDQA[split]


def files_needed(name: str) -> list[RemoteFile]:
    """The downloadable files that `name` is read from. Those that `locate` does not find will be downloaded."""
    match split_name(name):
        case "csqa", "dev":
            return [CSQA_DEV]
        case "csqa", _:
            return [CSQA_TRAIN, CSQA_TRAIN_IDS]
        case "obqa" | "obqa-facts", _:
            return [OBQA]
        case "medqa", str(split) if isinstance(source := medqa_source(split), RemoteFile):
            return [source]
    return []
