"""ECQA's rationales for CommonsenseQA questions (Aggarwal et al. 2021, CDLA-Sharing-1.0)."""

from kgreason.data.downloads import data_folders, locate
from kgreason.data.tables import read_columns
from kgreason.errors import InputError

RATIONALES = "ecqa/cqa_data_val.csv"


def load_rationales() -> dict[str, str]:
    """Why the answer is right, in the words of ECQA's annotators, by CommonsenseQA question id."""
    path = locate(RATIONALES)
    if path is None:
        places = " or ".join(str(folder / RATIONALES) for folder in data_folders())
        raise InputError(
            "The ECQA rationales are not on this machine, and are not downloaded automatically. Get cqa_data_val.csv "
            f"from the ECQA data set (Aggarwal et al. 2021) and save it as {places}"
        )
    columns = read_columns(path, {"id": ["q_no"], "rationale": ["taskA_pos"]})
    return dict(zip(columns["id"], columns["rationale"], strict=True))
