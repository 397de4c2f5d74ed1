"""cli-eval: one run, from its options to its exit code."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace

from cli_chat.bot.base import BUILTIN
from cli_chat.cli.eval.choices import NEW_SYSTEM, Choices
from cli_chat.cli.eval.finishing import finish
from cli_chat.cli.eval.progress import RunProgress
from cli_chat.cli.output import StatusLine, say, warn
from cli_chat.cli.service import debug_logging, hosted_service, open_cassette
from cli_chat.core.context import load_context
from cli_chat.core.errors import DatasetError, UsageError
from cli_chat.core.settings import Settings
from cli_chat.core.turn import OFFLINE
from cli_chat.core.workspace import Workspace
from cli_chat.evals.datasets.items import EXPECTED_FIELD
from cli_chat.evals.datasets.reading import names_a_file, read_dataset, require_keys
from cli_chat.evals.running.examiner import Examiner
from cli_chat.evals.running.experiments import publish
from cli_chat.evals.running.planning import Plan, Trial, plan_run
from cli_chat.evals.running.runner import run_trials
from cli_chat.evals.runs.piecing import run_to_resume
from cli_chat.evals.runs.results import Result, Setup
from cli_chat.evals.runs.run import Run, save_result, save_run
from cli_chat.langfuse import Langfuse, connect


def evaluate(choices: Choices) -> int:
    settings, setup, earlier = _settle(Workspace.find(), choices)
    in_langfuse = not names_a_file(setup.dataset)
    traced = choices.trace == "yes" if choices.trace else in_langfuse
    with ExitStack() as stack:
        if choices.debug:
            stack.enter_context(debug_logging(settings))
        status, langfuse = stack.enter_context(StatusLine()), None
        if in_langfuse or traced:
            require_keys(setup.dataset, settings)
            langfuse = stack.enter_context(connect(settings, status.update))
        plan = plan_run(read_dataset(setup.dataset, langfuse, EXPECTED_FIELD[setup.type]), setup)
        status.clear()
        for notice in plan.notices:
            warn(notice)
        if baseline := choices.outputs.baseline:
            from cli_chat.evals.comparing.comparison import require_comparable

            require_comparable(baseline, setup, (trial.item.id for trial in plan.trials))

        run = _begin(settings.redact(setup), plan, earlier)
        done = {result.key for result in run.items}
        trials = [trial for trial in plan.trials if trial.key not in done]
        results = _work(settings, setup, run, trials, choices)
        run = run.with_results(results)
        if langfuse and traced:
            # A run is sent when it is complete, so of one that was, only the retries are new.
            _trace(langfuse, run, results if earlier and earlier.complete else run.items, status)
    return finish(run, choices.outputs)


def _settle(workspace: Workspace, choices: Choices) -> tuple[Settings, Setup, Run | None]:
    """The setup from the options, and from the run that is resumed or else the defaults."""
    given, earlier = choices.setup, None
    settings = Settings.load(given.get("environment", "test"), workspace)
    if choices.resume is None:
        defaults = Setup(type="e2e", model=settings.get("CLI_CHAT_MODEL") or OFFLINE)
    else:
        earlier = run_to_resume(workspace, choices.resume, settings.redact(given))
        defaults = earlier.setup
        settings = Settings.load(defaults.environment, workspace)
    setup = replace(defaults, **given)
    if setup.type != "e2e":
        if setup.judge:
            raise UsageError(f"A run of type {setup.type} has no answers to judge. Drop --judge.")
        if setup.features.get(NEW_SYSTEM) is False and setup.bot in (None, BUILTIN):
            raise UsageError("The legacy system does not classify. Use --agentic-system new.")
    if setup.local_prompt:
        settings = replace(settings, variables={**settings.variables, "IX_PROMPT_SOURCE": "local"})
    return settings, setup, earlier


def _begin(setup: Setup, plan: Plan, earlier: Run | None) -> Run:
    if earlier is None:
        return Run(setup=setup, dataset_digest=plan.dataset_digest, planned=len(plan.trials))
    if earlier.dataset_digest != plan.dataset_digest:
        raise DatasetError(
            f"{setup.dataset} has changed since the run {earlier.run_id} began. "
            "Start anew, without --resume."
        )
    kept = [result for result in earlier.items if result.status != "error"]
    say(f"Resuming the run {earlier.run_id}: {len(kept):,} of {earlier.planned:,} are done.")
    return replace(earlier, setup=setup, items=kept)


def _work(
    settings: Settings, setup: Setup, run: Run, trials: Sequence[Trial], choices: Choices
) -> list[Result]:
    """The trials' results, each saved as it comes."""
    results, progress = [], RunProgress(run)
    context = load_context(settings.workspace) | choices.context
    with (
        open_cassette(choices.cassette, choices.record) as cassette,
        hosted_service(settings, cassette) as service,
        closing(Examiner(service, setup, context, choices.permissions)) as examiner,
        closing(progress),
    ):
        for event in examiner.prepare([trial.item for trial in trials]):
            progress.tell(event)
        path = save_run(settings.workspace, run)
        try:
            progress.draw()
            with closing(run_trials(examiner, trials, choices.concurrency, cassette)) as updates:
                for update in updates:
                    if isinstance(update, Result):
                        save_result(path, update)
                        results.append(update)
                    progress.tell(update)
        except BaseException:
            progress.close()
            say(f"Stopped. To finish the run: cli-eval --resume {run.run_id}")
            raise
    return results


def _trace(langfuse: Langfuse, run: Run, results: Sequence[Result], status: StatusLine) -> None:
    status.update("Sending the run to Langfuse")
    url, warnings = publish(langfuse, run, results)
    status.clear()
    for warning in warnings:
        warn(warning)
    if url:
        say(f"Experiment: {url}")
