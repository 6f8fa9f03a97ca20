"""An uploaded set of any length with stored results, made by repeating the starter's. The benchmark uses it too."""

import json
from dataclasses import replace

import numpy as np
import pyarrow as pa

import kgreason
from kgreason.data.questions import Layout, load_questions


def upload_long_set(rows):
    """Needs the dashboard's folder on the import path. Returns the set's key."""
    from components.sources import save_upload, uploads

    starter = load_questions("starter:dev").questions
    repeated = np.arange(rows) % len(starter)
    lines = (
        json.dumps({"id": f"q{row}", "question": one.text, "choices": one.choices, "answer": one.answer})
        for row, one in enumerate(starter[index] for index in repeated)
    )
    layout = Layout(index_base=0)
    key = save_upload("questions", "long.jsonl", "\n".join(lines).encode(), layout)
    questions = load_questions(uploads("questions")[key][0], layout)
    for name in ("starter/qagnn", "starter/qagnn-ibks"):
        model = kgreason.load(name, "starter")
        summary = model.summary("starter:dev")
        table = summary.table.take(repeated).set_column(0, "id", pa.array(one.id for one in questions.questions))
        totals = replace(summary.totals, questions=rows, answered=rows, questions_fingerprint=questions.fingerprint)
        model.results.summary(questions).put(replace(summary, totals=totals, table=table))
    return key
