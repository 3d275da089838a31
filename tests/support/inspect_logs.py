"""Logs in the shape that Inspect writes."""

import json

from peerjury.datasets.formats.inspect_ai import zipfile


def header(model="acme/bot", scorers=("match",)):
    run = {"task": "sums", "model": model, "scorers": [{"name": name} for name in scorers]}
    return {"version": 2, "status": "success", "eval": run}


def sample(number, reply="4", grade="C", stop="stop", **more):
    asked = {"role": "user", "content": f"What is {number} + 2?"}
    said = {"role": "assistant", "content": reply}
    return {
        "id": number,
        "epoch": 1,
        "input": asked["content"],
        "target": "4",
        "messages": [asked, said],
        "output": {"choices": [{"message": said, "stop_reason": stop}], "time": 0.5},
        "scores": {"match": {"value": grade, "explanation": "Compared."}},
        **more,
    }


def write_log(path, samples, **run):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_ZSTANDARD) as archive:
        for each in samples:
            archive.writestr(f"samples/{each['id']}_epoch_{each['epoch']}.json", json.dumps(each))
        archive.writestr("header.json", json.dumps(header(**run)))
    return path
