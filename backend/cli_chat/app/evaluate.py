"""Run a dataset through the bot and score it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from cli_chat.app.experiments import publish
from cli_chat.bot.base import BUILTIN, Permissions, capabilities_of
from cli_chat.chat.service import Service
from cli_chat.core.context import load_context
from cli_chat.core.errors import CliChatError, DatasetError, UsageError
from cli_chat.core.events import Event, Notice, Progress
from cli_chat.core.features import check_features
from cli_chat.core.files import digest
from cli_chat.core.settings import Settings
from cli_chat.core.turn import OFFLINE
from cli_chat.core.workspace import Workspace
from cli_chat.evals.datasets.item import EXPECTED_FIELD, EvalType, Item
from cli_chat.evals.datasets.reading import names_a_file, read_dataset, require_keys
from cli_chat.evals.runs.evaluator import Evaluator
from cli_chat.evals.runs.lock import check_lock, read_lock, updated_lock, write_lock
from cli_chat.evals.runs.planning import RunPlan, join_datasets, plan_run
from cli_chat.evals.runs.provenance import SiteVersion, changes, fingerprint
from cli_chat.evals.runs.results import Result, Setup
from cli_chat.evals.runs.run import (
    Run,
    load_run,
    merge_shards,
    read_run,
    run_to_resume,
    save_result,
    save_run,
    saved_runs,
)
from cli_chat.evals.runs.runner import run_trials
from cli_chat.langfuse import connect
from cli_chat.models import open_model
from cli_chat.site.site import Site

if TYPE_CHECKING:
    from cli_chat.models.cassette import Cassette

NEW_SYSTEM = "enable_new_agentic_system"


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    setup: Mapping[str, Any]
    """The fields of `Setup` that were given. A resumed run has the others from before."""
    resume: str | None = None
    """A run's name, or empty for the latest unfinished one."""
    trace: bool | None = None
    """None traces only a dataset that is in Langfuse."""
    concurrency: int = 3
    context: Mapping[str, str] = field(default_factory=dict)
    permissions: Permissions | None = None
    cassette: "Cassette | None" = None
    baseline: Run | None = None
    """A run that this one must be comparable with."""
    update_lock: bool = False
    accept_regressions: bool = False
    """Whether renewing the lock may turn an item that passed into a known failure."""


@dataclass(frozen=True, slots=True)
class RunStarted:
    """The run is saved, so it can be resumed from here on."""

    run: Run
    resumed: bool
    to_judge: int = 0
    """How many of its tries may go to the judge."""


@dataclass(frozen=True, slots=True)
class RunEnded:
    run: Run


@dataclass(frozen=True, slots=True)
class RunPublished:
    url: str


RunEvent = Event | RunStarted | Result | RunEnded | RunPublished
OnRunEvent = Callable[[RunEvent], None]
ServiceOpener = Callable[[Settings, "Cassette | None"], AbstractContextManager[Service]]


def evaluate(
    dataset: str | PathLike[str],
    *more_datasets: str | PathLike[str],
    site: str | None = None,
    type: EvalType | None = None,
    model: str | None = None,
    judge: str | None = None,
    grounded: bool = False,
    bot: str | None = None,
    features: Mapping[str, bool] | None = None,
    threshold: float | None = None,
    lock: str | PathLike[str] | None = None,
    env: str = "test",
    workspace: str | PathLike[str] | None = None,
    on_event: OnRunEvent = lambda _event: None,
) -> Run:
    """Run a dataset as `cli-eval` does. The run's `passed` is the verdict."""
    if type is not None and type not in EXPECTED_FIELD:
        raise UsageError(f"There is no type {type!r}. Use {', '.join(EXPECTED_FIELD)}.")
    given = {
        "dataset": str(dataset),
        "more_datasets": list(map(str, more_datasets)),
        "lock": lock and str(lock),
        "site": site,
        "type": type,
        "model": model,
        "judge": judge,
        "grounded": grounded,
        "bot": bot,
        "features": check_features(features or {}),
        "threshold": threshold,
        "environment": env,
    }
    options = RunOptions(setup={name: each for name, each in given.items() if each is not None})
    root = Workspace(Path(workspace).absolute()) if workspace else Workspace.find()
    return run_evaluation(root, options, on_event)


def _open_service(settings: Settings, cassette: "Cassette | None") -> Service:
    return Service(settings, model_opener=cassette.open_model if cassette else open_model)


def run_evaluation(
    workspace: Workspace,
    options: RunOptions,
    on_event: OnRunEvent,
    open_service: ServiceOpener = _open_service,
) -> Run:
    """Start or resume a run. Each result is saved in the workspace as it comes."""
    settings, setup, earlier = _resolve(workspace, options)
    _require_lock(setup, options.update_lock, options.accept_regressions)
    in_langfuse = not all(map(names_a_file, setup.datasets))
    traced = in_langfuse if options.trace is None else options.trace
    with ExitStack() as stack:
        service, langfuse = stack.enter_context(open_service(settings, options.cassette)), None
        if setup.site:
            settings = settings.for_site(service.site(setup.site).name)
        if in_langfuse or traced:
            for name in setup.datasets:
                require_keys(name, settings)
            langfuse = stack.enter_context(connect(settings, lambda text: on_event(Progress(text))))
        expected = EXPECTED_FIELD[setup.type]
        datasets = {name: read_dataset(name, langfuse, expected) for name in setup.datasets}
        plan = plan_run(join_datasets(datasets), setup)
        sites = _sites_of(plan, setup, service)
        if len(sites) == 1:
            service = service.for_site(sites[0].name)
        if sites and not earlier and "model" not in options.setup:
            setup = replace(setup, model=_common_model(sites, service))
        if not earlier and "judge" not in options.setup and setup.type == "e2e":
            needs_one = any(map(_may_be_judged, chain(*datasets.values())))
            setup = replace(setup, judge=_judge_named(setup.model) if needs_one else None)
        for notice in plan.notices:
            on_event(Notice(notice))
        if options.baseline:
            from cli_chat.evals.runs.comparison import require_comparable  # loads numpy

            require_comparable(options.baseline, setup, (trial.item.id for trial in plan.trials))

        run = _start(settings.redact(setup), plan, earlier)
        done = {result.key for result in run.items}
        trials = [trial for trial in plan.trials if trial.key not in done]
        context = {**load_context(workspace), **options.context}
        evaluator = Evaluator(
            service, setup, context, options.permissions, has_cassette=bool(options.cassette)
        )
        stack.enter_context(closing(evaluator))
        for event in evaluator.prepare([trial.item for trial in plan.trials if trials]):
            on_event(event)
        run = _with_sites(run, evaluator.sites)

        path, results = save_run(workspace, run), []
        to_judge = sum(_may_be_judged(trial.item) for trial in trials) if setup.judge else 0
        on_event(RunStarted(run, earlier is not None, to_judge))
        updates = run_trials(evaluator, trials, options.concurrency, options.cassette)
        with closing(updates):
            for update in updates:
                if isinstance(update, Result):
                    save_result(path, update)
                    results.append(update)
                on_event(update)
        run = run.with_results(results)
        on_event(RunEnded(run))
        run = _with_edits_noted(run, service, on_event) if trials else run
        run = _conclude(
            workspace, run, plan.ids, options.update_lock, options.accept_regressions, on_event
        )
        if langfuse and traced:
            # A run is sent when it is complete, so of one that was, only the retries are new.
            new = results if earlier and earlier.complete else run.items
            on_event(Progress("Sending the run to Langfuse"))
            for sent in publish(langfuse, run, new, datasets):
                on_event(RunPublished(sent) if isinstance(sent, str) else sent)
    return run


def merge_runs(
    workspace: Workspace,
    names: Sequence[str],
    verdict_options: Mapping[str, Any],
    *,
    update_lock: bool = False,
    accept_regressions: bool = False,
    on_event: OnRunEvent = lambda _event: None,
) -> Run:
    """Join shards into one saved run. A pass mark or a lock that is None stays as they have it."""
    given = {name: value for name, value in verdict_options.items() if value is not None}
    run = merge_shards([load_run(workspace, name) for name in names], given)
    _require_lock(run.setup, update_lock, accept_regressions)
    ids = None if run.setup.sample_size else [result.id for result in run.items]
    return _conclude(workspace, run, ids, update_lock, accept_regressions, on_event)


def list_runs(workspace: Workspace, on_unreadable: Callable[[str], None]) -> Iterator[Run]:
    """Yield the saved runs, the one last written first."""
    for path in saved_runs(workspace):
        try:
            yield read_run(path)
        except CliChatError as error:
            on_unreadable(str(error))


def _resolve(workspace: Workspace, options: RunOptions) -> tuple[Settings, Setup, Run | None]:
    """Return the settings, the setup and the run to resume. Options override what that run had."""
    given, earlier = dict(options.setup), None
    if "judge" in given:
        given["judge"] = _judge_named(given["judge"])
    settings = Settings.load(given.get("environment", "test"), workspace)
    if options.resume is None:
        model = settings.get("CLI_CHAT_MODEL") or OFFLINE
        defaults = Setup(type="e2e", every_type="type" not in given, model=model)
    else:
        earlier = run_to_resume(workspace, options.resume, settings.redact(given))
        defaults = earlier.setup
        settings = Settings.load(defaults.environment, workspace)
    setup = replace(defaults, **given)
    if setup.type != "e2e":
        if setup.judge:
            raise UsageError(f"A run of type {setup.type} has no answers to judge. Drop --judge.")
        if setup.grounded:
            raise UsageError(
                f"A run of type {setup.type} has no answers to check. Drop --grounded."
            )
        obeys_features = capabilities_of(setup.bot or BUILTIN).uses_settings
        if obeys_features and setup.features.get(NEW_SYSTEM) is False:
            raise UsageError("The legacy system does not classify. Use --agentic-system new.")
    if setup.local_prompt:
        settings = settings.with_option("IX_PROMPT_SOURCE", "local")
    return settings, setup, earlier


def _judge_named(name: str) -> str | None:
    return None if name.strip().lower() in ("", "none", OFFLINE) else name


def _may_be_judged(item: Item) -> bool:
    return bool(item.goal) or any(each.response is not None for each in (item, *item.turns))


def _sites_of(plan: RunPlan, setup: Setup, service: Service) -> list[Site]:
    """Return the sites that the run asks. One that cannot be read fails its own items later."""
    sites = {}
    for name in filter(None, {trial.item.site or setup.site for trial in plan.trials}):
        with suppress(CliChatError):
            site = service.site(name)
            sites[site.name] = site
    return list(sites.values())


def _common_model(sites: Sequence[Site], service: Service) -> str:
    """Return the model that all the sites use, since a run measures one."""
    models = {service.model_for(site): site.name for site in sites}
    if len(models) > 1:
        named = ", ".join(f"{site} has {model}" for model, site in sorted(models.items()))
        raise UsageError(f"The sites have different models: {named}. Add --site or --model.")
    return next(iter(models))


def _start(setup: Setup, plan: RunPlan, earlier: Run | None) -> Run:
    """Return a new run, or the earlier one without its errors."""
    if earlier is None:
        return Run(setup=setup, dataset_digest=plan.dataset_digest, planned=len(plan.trials))
    if earlier.dataset_digest != plan.dataset_digest:
        raise DatasetError(
            f"{setup.dataset_names} has changed since the run {earlier.run_id} began. "
            "Start anew, without --resume."
        )
    kept = [result for result in earlier.items if result.status != "error"]
    return replace(earlier, setup=setup, items=kept, sites=earlier.sites if kept else {}, lock=None)


def _with_sites(run: Run, sites: Mapping[str, SiteVersion]) -> Run:
    if change := next(changes(run.sites, sites), None):
        raise DatasetError(
            f"Since the run {run.run_id} began, {change}. Start anew, without --resume."
        )
    return replace(run, sites={**run.sites, **sites})


def _with_edits_noted(run: Run, service: Service, on_event: OnRunEvent) -> Run:
    """Give a site that was edited during the run both fingerprints, so that no run matches it."""
    sites = dict(run.sites)
    for name, began in run.sites.items():
        now = "unreadable"
        with suppress(CliChatError, OSError):
            now = fingerprint(service.site(name))
        if now != began.fingerprint:
            sites[name] = replace(began, fingerprint=f"{began.fingerprint}+{now}")
            on_event(Notice(f"The site {name} was edited during the run. Its results are mixed."))
    return replace(run, sites=sites)


def _require_lock(setup: Setup, update: bool, accept_regressions: bool) -> None:
    """Refuse a lock that cannot be used, before any item is paid for."""
    if accept_regressions and not update:
        raise UsageError("--accept-regressions is for renewing a lock. Add --update-lock.")
    if setup.lock:
        read_lock(Path(setup.lock), may_be_missing=update)
    elif update:
        raise UsageError("--update-lock needs a file to write. Add --lock FILE.")


def _conclude(
    workspace: Workspace,
    run: Run,
    ids: Sequence[str] | None,
    update: bool,
    accept_regressions: bool,
    on_event: OnRunEvent,
) -> Run:
    """Hold the run against its lock, renew that after a sound run if asked to, and save the run."""
    if run.setup.lock:
        path = Path(run.setup.lock)
        embeddings = {name: site.embeddings for name, site in run.sites.items() if site.embeddings}
        # Shards may renew one lock at the same time.
        with FileLock(workspace.folder("locks") / f"lock-{digest(bytes(path.resolve()))}.lock"):
            lock = read_lock(path, may_be_missing=update)
            result = check_lock(lock, run.setup, run.items, ids)
            if update and result.regressed and not accept_regressions:
                result = replace(result, refused=True)
            elif update and not run.errors:
                renewed = updated_lock(lock, run.setup, run.items, result.removed, embeddings)
                write_lock(path, renewed)
                result = replace(result, updated=True)
        run = replace(run, lock=result)
        for name, model in embeddings.items():
            if (locked := lock.embeddings.get(name, model)) != model:
                made = f"{path} was made with the embedding model {locked}"
                on_event(Notice(f"{made}, and this run of {name} had {model}."))
    save_run(workspace, run)
    return run
