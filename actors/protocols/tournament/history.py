"""The plans that a run has had. What each one added decides the question order and the ballots."""

from collections.abc import Iterable

from peerjury.actors.protocols.tournament.agenda import Agenda
from peerjury.actors.protocols.tournament.design import Design, spec_of
from peerjury.events.plan.plan import Plan


class History:
    """Keeps the agenda, every design so far, and the order in which authors joined."""

    def __init__(self, current: Plan) -> None:
        self._current = current
        self.under_way = False
        """A model has written something. Until then, a new plan replaces the earlier ones."""
        self.agenda = Agenda()
        self.designs: list[Design] = []
        self.author_order: dict[str, int] = {}
        self.returned: list[tuple[int, str]] = []
        """Each model that is back from retirement, with the place of each design that lacked it."""
        self._extend(current)

    def __getstate__(self) -> dict[str, object]:
        """A checkpoint, and the state sent to a supervisor, take a sparse layout along."""
        design = Design.of(self._current)
        if design.pairwise or not (design.judges_per_answer and design.authors):
            return vars(self)
        # NumPy is slow to load, and only sparse designs need it.
        from peerjury.actors.protocols.tournament.sparse import KeptLayout

        return vars(self) | {"_layout": KeptLayout(design, len(self.agenda.questions))}

    def take(self, plan: Plan, asked: Iterable[str]) -> None:
        """Note a plan from the log. `asked` are the questions that the log has so far."""
        if not self.under_way:
            self.agenda, self.designs, self.author_order = Agenda(), [], {}
            for question in asked if spec_of(plan).has_questions else ():
                self.agenda.add(question)
        self._extend(plan)

    def catch_up(self) -> None:
        """Make the current plan the last one, after the log's plans have been taken."""
        if self._last is not self._current:
            self._extend(self._current)

    def _extend(self, plan: Plan) -> None:
        design = Design.of(plan)
        if self.designs[-1:] != [design]:
            self.designs.append(design)
            self.returned = [
                (place, name)
                for place, earlier in enumerate(self.designs)
                for name in earlier.retired - design.retired
            ]
        for author in design.authors:
            self.author_order.setdefault(author, len(self.author_order))
        self.agenda.cover(plan)
        self._last = plan
