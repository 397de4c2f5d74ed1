"""For tests of tools: a user who answers by script, and a look at processes."""

import psutil

from cli_chat import PromptCancelledError

CANCEL = PromptCancelledError("Cancelled.")


class User:
    """A prompter that gives these answers in order. A function is called for its answer."""

    def __init__(self, *answers):
        self.answers = list(answers)
        self.questions, self.options = [], []

    def choose(self, question, options, timeout):
        self.questions.append(question)
        self.options.append(list(options))
        if (answer := self.answers.pop(0)) is CANCEL:
            raise CANCEL
        return answer() if callable(answer) else answer

    fill = choose


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
