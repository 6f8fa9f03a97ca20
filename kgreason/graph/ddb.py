"""Reading the medical graph of QA-GNN, which joins the Diseases Database and DrugBank."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa

from kgreason.errors import InputError
from kgreason.graph.store import Facts

_RELATIONS = {
    "0": "BelongsToCategory",
    "1": "IsACategory",
    "2": "MayCause",
    "3": "IsSubtypeOf",
    "4": "IsRiskFactorOf",
    "6": "IsAssociatedWith",
    "10": "MayContraindicate",
    "12": "InteractsWith",
    "16": "BelongsToDrugFamily",
    "17": "BelongsToDrugSuperFamily",
    "18": "IsVectorFor",
    "20": "MayBeAllelicWith",
    "26": "SeeAlso",
    "30": "IsIngredientOf",
    "233": "MayTreat",
}


def read_ddb(names_file: Path, relations_file: Path) -> Facts:
    """Nodes go by their preferred names; the others are aliases."""
    position = {code: index for index, code in enumerate(_RELATIONS)}
    try:
        names = json.loads(names_file.read_bytes())
        preferred = {node: name for name, (node, is_preferred) in names.items() if is_preferred == "1"}
        aliases = [(name, preferred[node]) for name, (node, is_preferred) in names.items() if is_preferred != "1"]
        rows = json.loads(relations_file.read_bytes()).values()
        heads, codes, tails = zip(*((preferred[h], position[code], preferred[t]) for h, t, code in rows), strict=True)
    except (ValueError, KeyError) as error:
        raise InputError(f"The DDB files in {names_file.parent} are damaged. Download them again.") from error
    relations = tuple(_RELATIONS.values())
    return Facts(relations, pa.chunked_array([heads]), np.array(codes), pa.chunked_array([tails]), aliases=aliases)
