"""All that can be checked before the first call, and the model configs that come of it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from peerjury.actors.calls import FUNCTION, SEARCH
from peerjury.actors.engine.job import ModelConfig
from peerjury.actors.engine.limits import past_limits
from peerjury.actors.protocols.stages import stages_of
from peerjury.actors.providers.env_files import load_env_file
from peerjury.actors.providers.functions import function_endpoint, import_problem
from peerjury.actors.providers.presets import endpoint_of, gateway_notices, search_endpoint
from peerjury.actors.providers.prices import batch_price, other_prices, price_of
from peerjury.actors.providers.registry import PROVIDERS, SIMULATED
from peerjury.actors.providers.retired import retirement
from peerjury.events.errors import BadInput
from peerjury.events.plan.models import IMPORTED
from peerjury.events.plan.plan import Plan
from peerjury.events.plan.rules import NO_REFERENCES, Rules
from peerjury.events.plan.tournament import is_judged
from peerjury.events.schema import Event, PriceInForce, QuestionAsked


def load_keys(plan: Plan) -> None:
    """Add `.env` from the plan's folder and the working folder. The environment wins."""
    for path in (plan.folder / ".env", Path(".env")):
        load_env_file(path)


def check_panel(plan: Plan, *, arbiters_only: bool = False) -> list[str]:
    """Refuse a plan whose models cannot do what its sections ask. Return any warnings."""
    if not plan.models:
        raise BadInput(f"{plan.where()}: the plan has no models. List them under `models:`.")
    _refuse(past_limits(plan))
    for section in filter(None, (None if arbiters_only else plan.section, plan.arbitration)):
        with _at(plan, "models"):
            section.check_panel(plan.models)
    with _at(plan, "models"):
        stages = [] if arbiters_only else stages_of(plan)
        warnings = [warning for stage in stages for warning in stage.check(plan)]
    return [*warnings, *_outside_budget(plan)]


def check_measured(plan: Plan, inputs: Sequence[Event]) -> None:
    """Refuse a tournament that would pay for answers, and then have nothing to say of them."""
    rules = plan.rules or Rules()
    if rules.checks or rules.require:
        from peerjury.projections.checks.refusals import refuse_bad_plan  # It loads Arrow.

        refuse_bad_plan(plan, [each for each in inputs if isinstance(each, QuestionAsked)])
    checks = [*rules.checks, *(model.name for model in plan.with_role("check"))]
    try:
        rules.check_rank_by(checks)
    except BadInput as error:
        raise BadInput(f"{plan.where('rules', 'rank_by')}: {error}") from None
    is_measured = plan.kind != "tournament" or is_judged(plan.models) or checks
    if is_measured and rules.rank_by != "accuracy":
        return
    from peerjury.projections.grading.grader import gradable  # Its patterns are slow to compile.

    given = [each.reference for each in inputs if isinstance(each, QuestionAsked)]
    if not any(map(gradable, filter(None, given))):
        if is_measured:
            raise BadInput(f"{plan.where('rules', 'rank_by')}: {NO_REFERENCES}")
        lack = "every reference is too long to match" if any(given) else "there are no references"
        raise BadInput(
            f"{plan.where('models')}: no other model can judge {plan.with_role('answer')[0].name}, "
            f"and {lack}. Add a column `reference` with each short, right answer. Or add a judge: "
            "`--judge provider/id`, or in a plan a model with `roles: [judge]`. Or add `checks`."
        )


def configs_for(
    plan: Plan, date: str, *, direct: bool = False, old_run: bool = False
) -> dict[str, ModelConfig]:
    """Resolve each model's address and price. A budget needs every price but a function's.

    `direct` is for calls that cannot wait for a batch, and so pay in full. An `old_run` keeps the
    params that an earlier release accepted.
    """
    configs = {}
    for index, model in enumerate(plan.models):
        if model.retired or (model.provider == IMPORTED and plan.tournament):
            continue  # It enters by what the log holds of it.
        with _at(plan, "models", index, "model"):
            configs[model.name] = ModelConfig(
                function_endpoint(model, plan.folder, plan.models)
                if model.provider == FUNCTION
                else endpoint_of(model, old_run=old_run),
                price_of(model, date),
                model.requests_per_minute,
                model.patience_s,
                model.context_tokens,
                min(model.replicas, model.concurrency),
                model.resource,
                other_prices=other_prices(model, date),
            )
        if model.batch and not direct:
            with _at(plan, "models", index, "batch"):
                configs[model.name] = _in_batches(configs[model.name])
    if search := plan.search:
        usd = 0 if search.price_usd is None and search.service == "searxng" else search.price_usd
        price = PriceInForce(input=0, output=0, call=usd, source="plan", date=date)
        with _at(plan, "search"):
            configs[SEARCH] = ModelConfig(search_endpoint(search), None if usd is None else price)
    if plan.budget_usd is not None:
        _refuse(
            f"{_where(plan, name)}: the price of {name} is unknown, so budget_usd cannot be kept. "
            f"Add `{'price_usd: 0.008' if name == SEARCH else 'price: {input: 1.0, output: 5.0}'}`"
            " with its real price, or remove the budget."
            for name, config in configs.items()
            if config.price is None and config.endpoint.provider != FUNCTION
        )
    return configs


def no_batches(config: ModelConfig) -> str | None:
    """Say why a model cannot use batches. Vertex's go through cloud storage."""
    endpoint = config.endpoint
    is_vertex = "/publishers/" in (endpoint.base_url or "")
    if endpoint.provider not in ("openai", "anthropic", "gemini", SIMULATED) or is_vertex:
        return (
            f"{endpoint.name} cannot use `batch: true`: only the batch APIs of openai, anthropic "
            "and gemini (not Vertex) are supported. Remove it. For a server that copies OpenAI's "
            "batch API, write openai/ID and give its base_url"
        )
    if tier := {"service_tier", "serviceTier", "speed"} & endpoint.params.keys():
        return f"{endpoint.name} sets both batch and params.{min(tier)}. Keep one"
    return None


def _in_batches(config: ModelConfig) -> ModelConfig:
    if problem := no_batches(config):
        raise ValueError(problem)
    return replace(config, batch=True, price=config.price and batch_price(config.price))


def _missing_keys(plan: Plan, configs: dict[str, ModelConfig]) -> Iterator[str]:
    for name, config in configs.items():
        for variable in config.endpoint.variables:
            if os.environ.get(variable, "").strip():
                continue
            setting = "api_key_env" if variable == config.endpoint.key_env else "headers"
            yield (
                f"{_where(plan, name, setting)}: {name} needs a key in {variable}, which is "
                f"not set. Export it, or add {variable}=... to a .env file beside the plan."
            )


def check_keys(plan: Plan, configs: dict[str, ModelConfig], *, calling: bool = True) -> list[str]:
    """Refuse missing keys. Without `calling`, a provider's usual key is only warned of.

    So a plan can be priced before it has keys, while a mistyped variable is still caught.
    """
    named = {model.name for model in plan.models if model.api_key_env}
    needed = {name: config for name, config in configs.items() if calling or name in named}
    _refuse(_missing_keys(plan, needed))
    return [*_missing_keys(plan, configs), *gateway_notices(plan.models)]


def check_functions(plan: Plan, configs: dict[str, ModelConfig]) -> None:
    """Refuse functions that cannot be imported here. This runs their modules' code."""
    _refuse(
        f"{_where(plan, name, 'model')}: {problem} Fix the function or its name."
        for name, config in configs.items()
        if (each := config.endpoint).provider == FUNCTION
        and (problem := import_problem(each.model_id, each.place, each.timeout_s))
    )


def _outside_budget(plan: Plan) -> list[str]:
    return [
        f"{_where(plan, model.name)}: the cost of {model.name} is unknown, so budget_usd leaves it "
        "out. To count it, add `price: {call: 0.01}` with what one call costs."
        for model in plan.models
        if plan.budget_usd and model.provider == FUNCTION and model.price is None
        if not model.retired
    ]


def check_retired(
    plan: Plan, configs: dict[str, ModelConfig], today: str, *, refuse: bool
) -> list[str]:
    """Warn of models that are retired or soon will be. With `refuse`, refuse those that are gone.

    Only the provider's own address is known to lack them: another may still serve the id.
    """
    warnings, gone = [], []
    for name, config in configs.items():
        endpoint = config.endpoint
        if found := retirement(endpoint.provider, endpoint.model_id, today):
            warnings.append(f"{_where(plan, name, 'model')}: {found.message}")
            own = PROVIDERS[endpoint.provider].is_own_address(endpoint.base_url)
            if refuse and found.gone and own:
                gone.append(warnings[-1])
    _refuse(gone)
    return warnings


def _refuse(problems: Iterable[str]) -> None:
    if message := "\n".join(problems):
        raise BadInput(message)


def _where(plan: Plan, name: str, *keys: str) -> str:
    if name == SEARCH:
        return plan.where("search", *keys)
    return plan.where("models", [model.name for model in plan.models].index(name), *keys)


@contextmanager
def _at(plan: Plan, *keys: str | int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        message = str(error) if str(error).endswith((".", "?")) else f"{error}."
        raise BadInput(f"{plan.where(*keys)}: {message}") from None
