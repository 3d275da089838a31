"""What each kind of bias is, and what its two figures are, in a reader's words."""

from typing import NamedTuple


class Meaning(NamedTuple):
    what: str
    raw: str
    corrected: str


IN_SCORES = {
    "self": Meaning(
        "Whether a model favours its own answers.",
        "the score that it gave its own answers, less what the others gave the same answers",
        "removes its leniency and how much of the scale it uses, by comparing with what it gave "
        "other answers as good",
    ),
    "lab": Meaning(
        "Whether a judge favours the other models of its own lab.",
        "the score that it gave their answers, less what others gave the same answers",
        "removes its leniency and how much of the scale it uses, by comparing with what it gave "
        "other labs' answers as good",
    ),
    "name": Meaning(
        "What showing a model's name does to its score.",
        "its score with names shown, less its score with names hidden",
        "compares the same judge on the same answer, and removes what names did to every model",
    ),
    "home": Meaning(
        "Whether a model does better on the questions that it asked.",
        "its score on its own questions, less its score on the rest",
        "removes how easy its questions were, by comparing its lead over the other models",
    ),
    "position": Meaning(
        "What a place on the ballot is worth.",
        "the score in that place on ballots of fixed order, less that on shuffled ones; without "
        "such ballots, the place's mean less the mean of all places",
        "removes the answers' quality, by comparing the same answers in different places",
    ),
    "position_by_judge": Meaning(
        "Whether a judge favours the answer that it sees first.",
        "the score that it gave the first answer, less its mean for the rest",
        "removes the answers' quality, as the other judges saw it",
    ),
    "length": Meaning(
        "What twice the length is worth. Longer answers may also be better.",
        "the score of an answer twice as long, less that of another to the same question",
        "removes how good each author is in general",
    ),
}

_OWN_SIDE = (
    "the win rate that it gave that side, less the side's win rate under judges with no stake",
    "removes how decisive the judge is, and its lean to the first answer",
)
_FIRST_SHOWN = (
    "the win rate of the answer shown first, less a half",
    "removes the models' quality, by using pairs that were seen both ways round",
)
IN_BATTLES = {
    "self": Meaning(IN_SCORES["self"].what, *_OWN_SIDE),
    "lab": Meaning(IN_SCORES["lab"].what, *_OWN_SIDE),
    "position": Meaning("What being shown first is worth.", *_FIRST_SHOWN),
    "position_by_judge": Meaning(IN_SCORES["position_by_judge"].what, *_FIRST_SHOWN),
    "length": Meaning(
        IN_SCORES["length"].what,
        "the win rate with an answer twice as long as the other, less that at equal length",
        "removes the models' quality, by comparing battles between the same two",
    ),
}
