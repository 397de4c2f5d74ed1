"""cli-chat in processes that are forked with their imports done.

Most of a run is Python starting, where a kill can do no harm. This way every kill falls on the
command's own work, and hundreds of them are affordable.
"""

import multiprocessing
import os
import sys

from tests.support.commands import Result

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "pytest",  # each fork imports its parent's __main__
        "filelock",
        "cli_chat.bot.builtin.bot",
        "cli_chat.bot.builtin.classifier.training",
        "cli_chat.cli.chat.send",
        "cli_chat.history.redis",
        "cli_chat.history.sqlite",
        "cli_chat.knowledge.retriever",
        "cli_chat.models.openai_embeddings",
    ]
)


class Forked:
    def __init__(self, run, *args, env=None):
        pipes = [_FORKS.Pipe(duplex=False) for _ in ("stdout", "stderr")]
        place = run.folder, run.environment(env), [writer for _, writer in pipes]
        self._process = _FORKS.Process(target=_main, args=(args, *place), daemon=True)
        self._process.start()
        self.stdout, self.stderr = (os.fdopen(os.dup(end.fileno()), "rb") for end, _ in pipes)
        for reader, writer in pipes:
            reader.close()
            writer.close()

    def kill(self):
        self._process.kill()

    def finish(self):
        with self.stdout, self.stderr:
            out, err = self.stdout.read().decode(), self.stderr.read().decode()
        self._process.join()
        assert "Traceback" not in err, err
        return Result(self._process.exitcode, out, err)


def _main(args, folder, environment, outputs):
    from cli_chat.cli.chat import command

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.stdout, sys.stderr = (os.fdopen(pipe.fileno(), "w", closefd=False) for pipe in outputs)
    command(list(args))
