"""Estimate each model's mean with cje-eval and ppi-python. `corrected --rivals` runs this.

It imports nothing of peerjury, so that those tools can live in an environment of their own.
A line of standard input is one sample, and a line of output is each tool's estimates.
"""

import json
import logging
import sys
import warnings

import cje
import numpy as np
from ppi_py import ppi_mean_pointestimate


def by_ppi(question, model, panel, label):
    """Tuned PPI++ for each model. One with under two labels keeps the panel's mean."""
    for each in np.unique(model):
        seen, rest = (model == each) & ~np.isnan(label), (model == each) & np.isnan(label)
        found = np.nan
        if seen.sum() > 1 and rest.any():
            found = ppi_mean_pointestimate(label[seen], panel[seen], panel[rest]).item()
        yield int(each), found if np.isfinite(found) else panel[model == each].mean()


def by_cje(question, model, panel, label):
    draws = {}
    for row, (q, each, said, truth) in enumerate(zip(question, model, panel, label, strict=True)):
        record = {"prompt_id": str(q), "row_id": str(row), "judge_score": said}
        draws.setdefault(str(each), []).append({**record, "oracle_label": truth})
    found = cje.analyze_dataset(fresh_draws_data=draws)
    return zip(map(int, found.metadata["target_policies"]), found.estimates.tolist(), strict=True)


if __name__ == "__main__":
    logging.disable()
    warnings.simplefilter("ignore")
    for line in sys.stdin:
        columns = [np.array(column) for column in json.loads(line)]
        found = {"ppi-python": dict(by_ppi(*columns)), "cje-eval": dict(by_cje(*columns))}
        print(json.dumps(found), flush=True)
