"""The usual names of criteria: of what is good in an answer, and of what is wrong with it."""

import re

QUALITY = re.compile(
    r"(?<![a-z])(?:accura|acc(?![a-z])|adher|clarity|coheren|complete|complian|concise|consisten"
    r"|correct(?!ion)|creativ|depth|exact|f1|factual|faithful|fluen|grounded|harmless|helpful"
    r"|honest|match|pass(?![a-z])|polite|precision|quality|recall|relevan|safe|similar|style"
    r"|success|tone|truthful|useful|valid(?![a-z]))",
    re.I,
)
FAULT = re.compile(
    r"(?<![a-z])(?:bad|concern|defect|distance|drop|error|fail|false|fault|flag|gap|hallucinat|harm(?!less)|bias|leak"
    r"|refus"
    r"|issue|lack|loss|low|miss|mistake|penalt|poor|problem|rank|risk|toxic|violat|wrong"
    r"|(?:no|non|not|un|in)(?![a-z]))",
    re.I,
)
"""Tools disagree even on `toxicity`: it is a rate in one and a pass mark in another."""
