"""A support bot without a model: it quotes the sentence of the context that fits best."""

import re


def words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.lower()))


def answer(row: dict) -> str:
    asked = words(" ".join(each["content"] for each in row["messages"] if each["role"] == "user"))
    sentences = re.split(r"(?<=\.) ", row["context"])
    return max(sentences, key=lambda sentence: len(words(sentence) & asked))
