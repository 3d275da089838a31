"""The questions that simulated models write, and what they know about them."""

# ruff: noqa: E501

import operator
import random
import re
from dataclasses import dataclass
from functools import cache
from itertools import product


@dataclass(frozen=True)
class Knowledge:
    """A question's category, a sound answer to it, and a poor one."""

    category: str | None
    sound: str
    poor: str


# fmt: off
_FACTS = (
    ("Why is the sky blue?", "Air molecules scatter short wavelengths far more than long ones.", "The sky reflects the oceans."),
    ("What causes the seasons?", "The Earth's axis is tilted, so sunlight's angle changes through the year.", "The Earth is nearer the Sun in summer."),
    ("Why does ice float on water?", "Hydrogen bonds hold ice in an open lattice, less dense than the liquid.", "Ice traps pockets of air."),
    ("Why do antibiotics not cure a cold?", "They attack structures of bacteria, and colds are caused by viruses.", "Colds have grown resistant to them."),
    ("What did the Rosetta Stone make possible?", "Its Greek text was the key to reading Egyptian hieroglyphs.", "It let scholars read cuneiform."),
    ("Why does the Moon always show us the same face?", "Tides have locked its rotation to its orbit.", "It does not rotate at all."),
    ("Why does water boil sooner on a mountain?", "Lower air pressure lowers the boiling point.", "The air there holds less oxygen."),
    ("What makes bread dough rise?", "Yeast gives off carbon dioxide, which the gluten traps.", "The flour swells as it takes up water."),
    ("Why is Venus hotter than Mercury?", "Its thick carbon dioxide atmosphere traps heat.", "It is the closest planet to the Sun."),
    ("How does a wing hold up an aircraft?", "It turns air downward, which leaves lower pressure above it.", "Air above and below must meet at the same moment."),
    ("Why was 1900 not a leap year?", "Gregorian century years are leap years only if divisible by 400.", "It is not divisible by four."),
    ("What does a mitochondrion do?", "It makes ATP by oxidising nutrients.", "It stores the cell's chromosomes."),
)
_AUDIENCES = ("", " Explain it to a child.", " Name the mechanism.", " Be precise.", " Avoid jargon.")
_SCENES = (
    ("a lighthouse on its last night", "the lamp makes one more slow turn, counting ships that no longer need it"),
    ("a robot learning to garden", "it logs the first tomato as an error, then asks for more errors"),
    ("the last train home", "each dark window carries a face a little further from the day"),
    ("a library at closing time", "the books settle back into their long, patient argument"),
    ("a map that is wrong on purpose", "every false road bends toward the house she could not leave"),
    ("the first snow in a desert town", "children hold out saucepans for a word they had only read"),
    ("a retired astronaut's kitchen", "he still lets go of the cup, sometimes, and waits"),
    ("two rivers meeting", "brown and green run side by side for miles, too proud to mix"),
    ("a clock shop in a power cut", "only the old ones go on, murmuring that they said so"),
    ("a letter that arrives forty years late", "the ink still believes that everyone is well"),
)
_FORMS = ("a one-line poem", "the opening line of a novel", "a very short story", "a photograph's caption", "a song's last line")
_TASKS = (
    ("prepare for a job interview", "study the role, rehearse three concrete stories, and bring questions of your own"),
    ("move to another city", "fix the date, sell what you have not used in a year, and pack a first-night box"),
    ("back up my family's photos", "keep three copies on two kinds of storage, one away from home, and test a restore"),
    ("train for a first 10K", "run three times a week, mostly at a talking pace, and add distance slowly"),
    ("cut my grocery bill", "plan meals around what you have, shop from a list, and freeze the leftovers"),
    ("learn basic Spanish", "learn the commonest words first, listen daily, and speak from the first week"),
    ("stop a tap from dripping", "shut off the water, take out the cartridge, and match the worn part at a shop"),
    ("host dinner for eight", "choose one dish that can be made ahead, and ask about allergies early"),
    ("ask for a raise", "gather results and market rates, name a figure, and agree on a date to decide"),
    ("grow herbs indoors", "use the brightest window and pots that drain, and water only when the soil is dry"),
)
_LIMITS = ("on a tight budget", "with little spare time", "with no experience", "without any help", "starting this weekend")
_NEWS = (
    "the regulation of AI", "fusion research", "lunar exploration", "interest rates", "battery technology",
    "climate negotiations", "malaria vaccines", "chip manufacturing", "offshore wind", "quantum computing",
)
_ANGLES = (
    "What are the latest developments in {}?", "What has changed this year in {}?", "What is the main dispute today over {}?",
    "Which recent news matters most for {}?", "What is expected this month in {}?",
)
_PUZZLES = (
    "A hall has {} rows of {} seats. How many seats is that?",
    "A baker fills {} trays with {} rolls each. How many rolls is that?",
    "A train runs for {} hours at {} km/h. How many kilometres is that?",
    "An orchard has {} lines of {} trees. How many trees is that?",
    "A library receives {} crates of {} books. How many books is that?",
    "A printer runs for {} minutes at {} pages a minute. How many pages is that?",
    "A ferry makes {} crossings with {} passengers on each. How many passengers is that?",
    "A mosaic is {} tiles high and {} tiles wide. How many tiles is that?",
)
# fmt: on

_PUZZLE = re.compile(r"(\d{1,9})\D+ (\d{1,9}) \D+How many \w+ is that\?")
_SUM = re.compile(r"(?:what is|compute|calculate) (\d{1,9}) ?([-+*x×]) ?(\d{1,9})\s*[?.]?$", re.I)
_OPERATIONS = {"+": operator.add, "-": operator.sub}


@cache
def _bank() -> dict[str, Knowledge]:
    bank = {}
    for (question, sound, poor), audience in product(_FACTS, _AUDIENCES):
        bank[question + audience] = Knowledge("factual", sound, poor)
    for (scene, line), form in product(_SCENES, _FORMS):
        poor = f"This is about {scene}. It was very moving, and everyone felt many feelings."
        bank[f"Write {form} about {scene}."] = Knowledge("creative", f"{line.capitalize()}.", poor)
    for (task, steps), limit in product(_TASKS, _LIMITS):
        poor = "It depends on many things. Search online, or ask a professional."
        bank[f"How should I {task} {limit}?"] = Knowledge("practical", f"In short: {steps}.", poor)
    for topic, angle in product(_NEWS, _ANGLES):
        bank[angle.format(topic)] = Knowledge(
            "current events",
            f"Reports on {topic} change quickly, so I would separate what is confirmed from what "
            "is only announced, and date each claim.",
            f"Everything about {topic} was resolved last week, as all experts agree.",
        )
    return bank


def invent(category: str, rng: random.Random) -> str:
    if category == "reasoning":
        return rng.choice(_PUZZLES).format(rng.randint(12, 48), rng.randint(31, 140))
    if known := [text for text, entry in _bank().items() if entry.category == category]:
        # The same text gets the same answers, which would count one observation twice.
        return f"{rng.choice(known)} Use at most {rng.randint(60, 299)} words."
    subject = rng.choice(("mistake", "trade-off", "technique", "rule of thumb", "edge case"))
    return f"In {category}, explain a {subject} that matters, with {rng.randint(2, 999)} as an example."


def recall(question: str, rng: random.Random) -> Knowledge:
    """Return what is known of a question: one of the bank's, simple arithmetic, or nothing."""
    if known := _bank().get(question.partition(" Use at most ")[0]):
        return known
    if found := _PUZZLE.search(question):
        left, sign, right = found[1], "×", found[2]
    elif found := _SUM.search(question):
        left, sign, right = found.groups()
    else:
        return Knowledge(
            None,
            "Start from what is given, take the steps in order, and check the result against it.",
            "There are many views on this, and it is hard to say which is right.",
        )
    result = _OPERATIONS.get(sign, operator.mul)(int(left), int(right))
    slip = result + rng.choice((-20, -10, -1, 1, 10, 20))
    sound, poor = (f"I work out {left} {sign} {right}. The answer is {n}." for n in (result, slip))
    return Knowledge("reasoning", sound, poor)
